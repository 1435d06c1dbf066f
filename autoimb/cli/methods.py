"""`autoimb methods`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from autoimb.cli import options
from autoimb.errors import RunError

if TYPE_CHECKING:
    from autoimb.plugin.kinds import Method


@click.command()
@click.argument("name", required=False)
@click.option("--check", is_flag=True, help="Run the plugin contract on awkward tables.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@options.plugins
def methods(name: str | None, check: bool, as_json: bool, plugins: tuple[Path, ...]) -> None:
    """List the methods and classifiers, or show the one called NAME."""
    from autoimb.plugin.registry import load_registry

    registry = load_registry(plugins)
    for problem in registry.problems:
        click.echo(problem, err=True)
    chosen = [registry.named(name)] if name else list(registry.everything().values())
    if check:
        _check(chosen, as_json)
    elif as_json:
        records = [_record(method) for method in chosen]
        click.echo(json.dumps(records[0] if name else records, indent=2))
    elif name:
        _show(chosen[0])
    else:
        _list(chosen)


def _list(chosen: list["Method"]) -> None:
    width = max(len(method.name) for method in chosen) + 2
    for kind in ("sampler", "weighting", "ensemble", "classifier"):
        click.secho(f"{kind.capitalize()}s", bold=True)
        for method in sorted((m for m in chosen if m.kind == kind), key=lambda m: m.name):
            name = method.name + ("" if method.by_default else "*")
            origin = "" if method.provider == "autoimb" else f"  [{method.provider} {method.version}]"
            click.echo(f"  {name:{width}} {', '.join(method.space) or '-'}{origin}")
    if not all(method.by_default for method in chosen):
        click.echo("* Searched only when named in --methods or --classifiers.")
    click.echo("For ranges, defaults and the source: autoimb methods NAME", err=True)


def _show(method: "Method") -> None:
    click.echo(f"{method.name}: {method.kind} from {method.provider} {method.version}")
    if description := _description(method):
        click.echo(description)
    if method.source:
        click.echo(f"Source: {method.source}")
    if not method.by_default:
        click.echo("Searched only when named.")
    elif method.max_rows:
        click.echo(f"Above {method.max_rows:,} training rows, searched only when named.")
    click.echo("Parameters:" if method.space else "No parameters.")
    width = max(map(len, method.space), default=0)
    for name, parameter in method.space.items():
        details = [str(parameter)]
        if fact := getattr(parameter, "at_least", None):
            details.append(f"at least the table's {fact}")
        if getattr(parameter, "log", False):
            details.append("on a log scale")
        click.echo(f"  {name:{width}}  {', '.join(details)}; default {parameter.default}")


def _check(chosen: list["Method"], as_json: bool) -> None:
    from autoimb.plugin.check import examine

    records, broken = [], []
    for method in chosen:
        cases = [{"case": case, "problem": problem} for case, problem in examine(method)]
        failed = [f"\n  {each['case']}: {each['problem']}" for each in cases if each["problem"]]
        records.append({"name": method.name, "passed": not failed, "cases": cases})
        broken += [method.name] * bool(failed)
        if not as_json:
            click.echo(f"{method.name}: passed {len(cases) - len(failed)} of {len(cases)} cases", nl=False)
            click.echo("".join(failed))
    if as_json:
        click.echo(json.dumps(records[0] if len(records) == 1 else records, indent=2))
    if broken:
        raise RunError(f"The plugin contract is broken by {', '.join(broken)}.")


def _record(method: "Method") -> dict[str, Any]:
    plain = ("name", "kind", "provider", "version", "source", "by_default", "cost", "max_rows")
    space = {name: {"type": type(p).__name__.lower(), **asdict(p)} for name, p in method.space.items()}
    record = {key: getattr(method, key) for key in plain}
    return record | {"description": _description(method), "space": space}


def _description(method: "Method") -> str:
    """The first paragraph of the function's docstring."""
    function = getattr(method.function, "func", method.function)
    return " ".join((function.__doc__ or "").strip().split("\n\n")[0].split())
