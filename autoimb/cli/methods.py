"""`autoimb methods`"""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from autoimb.cli import options
from autoimb.errors import InputError, RunError

if TYPE_CHECKING:
    from autoimb.plugin.blocks import Block
    from autoimb.plugin.kinds import Method
    from autoimb.plugin.registry import ProvidedBlock, Registry
    from autoimb.plugin.space import Space

_HEADINGS = {
    "sampler": "Samplers",
    "weighting": "Weightings",
    "ensemble": "Ensembles",
    "classifier": "Classifiers",
    "block": "Blocks of features",
}


@dataclass(frozen=True, kw_only=True)
class _Listed:
    """A method or a block, as this command shows it."""

    declared: "Method | Block"
    kind: str
    provider: str
    version: str
    description: str
    space: "Space"
    cost: float | None = None
    max_rows: int | None = None
    monotone: bool | None = None

    @property
    def name(self) -> str:
        return self.declared.name


@click.command()
@click.argument("name", required=False)
@click.option("--check", is_flag=True, help="Run the plugin contract on awkward tables.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@options.plugins
def methods(name: str | None, check: bool, as_json: bool, plugins: tuple[Path, ...]) -> None:
    """List the methods, classifiers and blocks of features, or show the one called NAME.

    A block that needs a value is checked as NAME=VALUE.
    """
    from autoimb.plugin.registry import load_registry

    registry = load_registry(plugins)
    for problem in registry.problems:
        click.echo(problem, err=True)
    if name:
        chosen = [_named(registry, name, configure=check)]
    else:
        chosen = [*map(_listed, registry.everything().values()), *map(_listed, registry.blocks.values())]
    if check:
        _check(chosen if name else _ready(chosen), as_json)
    elif as_json:
        records = [_record(each) for each in chosen]
        click.echo(json.dumps(records[0] if name else records, indent=2))
    elif name:
        _show(chosen[0])
    else:
        _list(chosen)


def _named(registry: "Registry", choice: str, configure: bool) -> _Listed:
    listed = _listed(registry.provided(choice.partition("=")[0]))
    return replace(listed, declared=registry.configured(choice)) if configure else listed


def _listed(found: "Method | ProvidedBlock") -> _Listed:
    from autoimb.plugin.kinds import can_obey
    from autoimb.plugin.registry import ProvidedBlock

    if isinstance(found, ProvidedBlock):
        return _Listed(
            declared=found.block,
            kind="block",
            provider=found.origin.provider,
            version=found.origin.version,
            description=_first_paragraph(found.block),
            space={},
        )
    return _Listed(
        declared=found,
        kind=found.kind,
        provider=found.provider,
        version=found.version,
        description=_first_paragraph(getattr(found.function, "func", found.function)),
        space=found.space,
        cost=found.cost,
        max_rows=found.max_rows,
        monotone=can_obey(found),
    )


def _first_paragraph(documented: object) -> str:
    return " ".join((documented.__doc__ or "").strip().split("\n\n")[0].split())


def _list(chosen: list[_Listed]) -> None:
    width = max(len(each.name) for each in chosen) + 2
    for kind, heading in _HEADINGS.items():
        click.secho(heading, bold=True)
        for each in sorted((each for each in chosen if each.kind == kind), key=lambda each: each.name):
            name = each.name if each.declared.by_default else f"{each.name}*"
            origin = "" if each.provider == "autoimb" else f"  [{each.provider} {each.version}]"
            click.echo(f"  {name:{width}} {', '.join(each.space) or '-'}{origin}")
    if not all(each.declared.by_default for each in chosen):
        click.echo("* Used only when named in --methods, --classifiers or --features.")
    click.echo("For ranges, defaults and the source: autoimb methods NAME", err=True)


def _show(listed: _Listed) -> None:
    click.echo(f"{listed.name}: {listed.kind} from {listed.provider} {listed.version}")
    if listed.description:
        click.echo(listed.description)
    if listed.declared.source:
        click.echo(f"Source: {listed.declared.source}")
    if listed.kind == "block":
        by_default = "Used unless named in --no-features."
        click.echo(by_default if listed.declared.by_default else "Used only when named in --features.")
        return
    if not listed.declared.by_default:
        click.echo("Searched only when named.")
    elif listed.max_rows:
        click.echo(f"Above {listed.max_rows:,} training rows, searched only when named.")
    click.echo(f"{'Keeps' if listed.monotone else 'Is skipped under'} --increasing and --decreasing.")
    click.echo("Parameters:" if listed.space else "No parameters.")
    width = max(map(len, listed.space), default=0)
    for name, parameter in listed.space.items():
        details = [str(parameter)]
        if fact := getattr(parameter, "at_least", None):
            details.append(f"at least the table's {fact}")
        if getattr(parameter, "log", False):
            details.append("on a log scale")
        click.echo(f"  {name:{width}}  {', '.join(details)}; default {parameter.default}")


def _ready(chosen: list[_Listed]) -> list[_Listed]:
    """Without the blocks that need a value."""
    from autoimb.plugin.blocks import Block

    ready = []
    for each in chosen:
        try:
            if isinstance(each.declared, Block):
                each = replace(each, declared=each.declared.configured(None))
            ready.append(each)
        except InputError:
            click.echo(
                f"{each.name}: not checked, since it needs a value; name it as {each.name}=VALUE", err=True
            )
    return ready


def _check(chosen: list[_Listed], as_json: bool) -> None:
    from autoimb.plugin.check import examine

    records = []
    for each in chosen:
        cases = [{"case": case, "problem": problem} for case, problem in examine(each.declared)]
        failed = [case for case in cases if case["problem"]]
        records.append({"name": each.name, "passed": not failed, "cases": cases})
        if not as_json:
            click.echo(f"{each.name}: passed {len(cases) - len(failed)} of {len(cases)} cases")
            for case in failed:
                click.echo(f"  {case['case']}: {case['problem']}")
    if as_json:
        click.echo(json.dumps(records[0] if len(records) == 1 else records, indent=2))
    if broken := [str(record["name"]) for record in records if not record["passed"]]:
        raise RunError(f"The plugin contract is broken by {', '.join(broken)}.")


def _record(listed: _Listed) -> dict[str, Any]:
    return {
        "name": listed.name,
        "kind": listed.kind,
        "provider": listed.provider,
        "version": listed.version,
        "source": listed.declared.source,
        "by_default": listed.declared.by_default,
        "cost": listed.cost,
        "max_rows": listed.max_rows,
        "monotone": listed.monotone,
        "description": listed.description,
        "space": {name: {"type": type(p).__name__.lower(), **asdict(p)} for name, p in listed.space.items()},
    }
