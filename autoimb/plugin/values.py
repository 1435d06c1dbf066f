"""Parameter values that a user gives, checked against a method's space."""

from collections.abc import Iterable, Mapping
from typing import Any

from autoimb.errors import InputError
from autoimb.plugin.kinds import Method
from autoimb.plugin.space import Choice, EmptyRange, Facts, Float, Int, Parameter, defaults, narrow


def parse(method: Method, settings: Iterable[str]) -> dict[str, Any]:
    """The values of texts such as "k=5"."""
    values = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"{setting!r} sets nothing; write NAME=VALUE, as in k=5.")
        values[name] = _read(_parameter(method, name), text)
    check(method, values)
    return values


def check(method: Method, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        parameter = _parameter(method, name)
        if value not in parameter:
            whole = "a whole number, " if isinstance(parameter, Int) else ""
            raise InputError(f"{name}={value!r} does not suit {method.name}; give {whole}{parameter}.")


def settle(method: Method, values: Mapping[str, Any], facts: Facts) -> dict[str, Any]:
    """A value for every parameter on this table: the given one, else the default, shrunk to fit."""
    check(method, values)
    try:
        space = narrow(method.space, facts)
    except EmptyRange as error:
        raise InputError(f"{method.name} does not suit this table: {error}; choose another method.") from None
    settled = defaults(space)
    for name, value in values.items():
        parameter = space[name]
        if isinstance(parameter, Int) and value > parameter.high:
            raise InputError(
                f"{name}={value} is too large for this table, as it must be below {parameter.below}; "
                f"give at most {parameter.high}."
            )
        if isinstance(parameter, Float) and not isinstance(value, str):
            # A ratio that the table already meets is no error: it changes nothing.
            value = max(value, parameter.low)
        settled[name] = value
    return settled


def _parameter(method: Method, name: str) -> Parameter:
    if name not in method.space:
        known = f"it has {', '.join(method.space)}" if method.space else "it has none"
        raise InputError(f"{method.name} has no parameter {name!r}; {known}.")
    return method.space[name]


def _read(parameter: Parameter, text: str) -> Any:
    words = parameter.options if isinstance(parameter, Choice) else getattr(parameter, "also", ())
    for word in words:
        if text == str(word) or (not isinstance(word, str) and text.lower() == str(word).lower()):
            return word
    try:
        number = int(text) if isinstance(parameter, Int) else float(text)
    except ValueError:
        return text
    return next((word for word in words if word == number), number)
