"""What it takes to repeat a run: the options that its folder stores, and the command to type."""

from pathlib import Path
from typing import Any

from autoimb.cli.options import Given, was_typed
from autoimb.cli.tables import COLUMNS, READING
from autoimb.errors import InputError
from autoimb.output.tracking.address import uri_option
from autoimb.processes import command_line
from autoimb.read.inputs import Input
from autoimb.runs.records import Header
from autoimb.schema.roles import ORIGIN
from autoimb.search.settings import Settings

_SEARCH = (
    "methods",
    "classifiers",
    "features",
    "no_features",
    "metric",
    "alarm_cost",
    "fixed_threshold",
    "blend",
    "folds",
    "seed",
    "batch",
)
_BUDGET = ("time", "trials")
_STORED = ("query", "join", *READING, *COLUMNS, *_SEARCH, *_BUDGET, "code_page")
"""Not the plugins: a folder from someone else must not be able to name code to run."""
_COMMA_SEPARATED = ("methods", "classifiers")
_OTHER_DEFAULTS = {
    "no_order": False,
    "no_history": False,
    "no_tracking": False,
    "upload_rows": False,
    "experiment": "autoimb",
}
"""Of the options that are no field of `Settings`, and are not simply empty by default."""


def options_to_store(given: Given) -> Given:
    return {name: given.get(name) for name in _STORED}


def with_stored_options(given: Given, header: Header) -> Given:
    """What was not typed again comes from the run. A new budget replaces the whole of the old one."""
    if not header.options:
        raise InputError(f"{given['out']} was made from Python; continue it there, with resume=True.")
    typed = {name for name in given if was_typed(name)}
    if typed.intersection(_BUDGET):
        typed.update(_BUDGET)

    merged = dict(given)
    for name in _STORED:
        if name in typed:
            continue
        if name not in header.options:
            raise InputError(f"The run in {given['out']} has lost its option {name!r}; search anew.")
        value = header.options[name]
        # Click gives the values of a repeatable option as a tuple, which JSON stored as a list.
        merged[name] = tuple(value) if isinstance(value, list) else value

    # A run on a file that `resample` thinned was allowed once, and stays so.
    if ORIGIN in header.data.dropped and ORIGIN not in merged["drop"]:
        merged["drop"] = (*merged["drop"], ORIGIN)
    return merged


def tune_command(source: Input, given: Given) -> str:
    """Without the budget, and without anything that may be a password."""
    return command_line(_tune_words(source, given))


def resume_command(source: Input, given: Given, folder: Path) -> str:
    tracking = _option_words(given, "no_tracking", "upload_rows", "experiment")
    address = uri_option(given["tracking_uri"])
    return command_line([*_tune_words(source, given), *tracking, *address, "--out", str(folder), "--resume"])


def refit_command(source: Input, given: Given) -> str:
    options = _option_words(given, "query", "join", *READING, "target", "weight", "plugins")
    return command_line(["autoimb", "refit", str(given["run_dir"]), *source.public_words, *options])


def _tune_words(source: Input, given: Given) -> list[str]:
    options = _option_words(given, "query", "join", *READING, *COLUMNS, *_SEARCH, "plugins")
    return ["autoimb", "tune", *source.public_words, *options]


def _option_words(given: Given, *names: str) -> list[str]:
    """Those of the named options that differ from their defaults, as they would be typed."""
    words = []
    for name in names:
        default = getattr(Settings, name, _OTHER_DEFAULTS.get(name))
        if given[name] not in (None, (), default):
            words += _as_typed(name, given[name])
    return words


def _as_typed(name: str, value: Any) -> list[str]:
    option = "--" + name.replace("_", "-")
    if value is True:
        return [option]
    if value is False:
        return ["--single" if name == "blend" else f"--no-{name}"]
    if name in _COMMA_SEPARATED:
        return [option, ",".join(value)]
    if isinstance(value, tuple):
        return [word for item in value for word in (option, str(item))]
    return [option, str(value)]
