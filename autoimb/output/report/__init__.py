"""report.html: one file with inline styles and SVG, which needs no script and no network."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from autoimb.metrics import LABELS
from autoimb.output import phrases
from autoimb.output.phrases import Json
from autoimb.output.report import figures, tables


def render_report(result: Json, records: list[Json]) -> str:
    """The page for the contents of result.json and the lines of trials.jsonl."""
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=tables.percent, count="{:,.0f}".format, fixed="{:.3f}".format)
    return environment.get_template("report.html").render(
        result=result,
        data=result["data"],
        estimate=result["estimate"],
        binary=len(result["data"]["classes"]) == 2,
        labels=LABELS,
        phrases=phrases,
        confusion=tables.confusion(result),
        ranking=tables.ranking(result, records),
        importance=tables.importance(result),
        failures=tables.failures(records),
        curves=figures.class_curves(result),
        progress=figures.progress(records),
        effects=figures.effects(result, records),
    )
