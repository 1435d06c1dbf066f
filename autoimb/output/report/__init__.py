"""The pages of a run and of an evaluation. Each is one file that needs no script and no network."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from autoimb.output import agreement, phrases
from autoimb.output.report import figures
from autoimb.runs.evaluation import Evaluation
from autoimb.runs.records import Result, TrialRecord
from autoimb.scoring.metrics import LABELS


def render_report(result: Result, records: Sequence[TrialRecord]) -> str:
    return _render("report.html", result, records=records, estimate=result.estimate)


def render_evaluation(found: Evaluation, result: Result) -> str:
    return _render("evaluation.html", result, found=found, agreement=agreement)


def _render(template: str, result: Result, **more: object) -> str:
    environment = Environment(loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined)
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.globals.update(labels=LABELS, phrases=phrases, figures=figures)
    environment.filters.update(percent=percent, count="{:,.0f}".format, fixed="{:.3f}".format)
    names = {"data": result.data, "binary": len(result.data.classes) == 2}
    return environment.get_template(template).render(result=result, **names, **more)


def percent(share: float) -> str:
    """With a decimal near the ends, so that 99.7% does not read as all, nor 0.3% as none."""
    if 0 < share < 0.001:
        return "under 0.01%" if share < 0.0001 else f"{share:.2%}"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"
