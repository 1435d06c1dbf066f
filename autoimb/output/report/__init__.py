"""The pages of a run and of an evaluation. Each is one file that needs no script and no network."""

from collections.abc import Sequence
from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from autoimb.output import agreement, audit, calibration, entities, findings, joins, phrases
from autoimb.output.limits import limits
from autoimb.output.plurals import plural
from autoimb.output.report import calibration_charts, card, effect_charts, model_charts, search_charts
from autoimb.output.report.chart import FRAME
from autoimb.runs.evaluation import Evaluation
from autoimb.runs.records import Result, TrialRecord
from autoimb.runs.sealing import ModelFile
from autoimb.scoring.metrics import LABELS


def render_report(result: Result, records: Sequence[TrialRecord], model_file: ModelFile | None = None) -> str:
    return _render(
        "report.html",
        result,
        records=records,
        estimate=result.estimate,
        model_file=model_file,
        limits=limits(result, model_file),
    )


def render_evaluation(evaluation: Evaluation, result: Result, model_file: ModelFile | None = None) -> str:
    return _render("evaluation.html", result, evaluation=evaluation, model_file=model_file)


def _render(template: str, result: Result, **more: object) -> str:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        labels=LABELS,
        phrases=phrases,
        joins=joins,
        plural=plural,
        frame=FRAME,
        agreement=agreement,
        audit=audit,
        entities=entities,
        findings=findings,
        cards=card,
        calibration=calibration,
        calibration_charts=calibration_charts,
        effect_charts=effect_charts,
        model_charts=model_charts,
        search_charts=search_charts,
    )
    environment.filters.update(
        percent=percent,
        per_thousand=_per_thousand,
        count="{:,.0f}".format,
        fixed="{:.3f}".format,
        risk=_risk,
        moment=_moment,
        audit_verdict=audit.verdict,
    )
    binary = len(result.data.classes) == 2
    return environment.get_template(template).render(result=result, data=result.data, binary=binary, **more)


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def _risk(probability: float) -> str:
    """With enough digits to tell neighbouring totals of a card apart."""
    return f"{probability:.2%}" if 0.001 <= probability <= 0.999 else percent(probability)


def _per_thousand(per_row: float) -> str:
    return f"{1000 * per_row:,.1f}" if abs(per_row) >= 0.001 else f"{1000 * per_row:.2g}"


def percent(share: float) -> str:
    """With a decimal near the ends, so that 99.7% does not read as all, nor 0.3% as none."""
    if 0 < share < 0.0001:
        return "under 0.01%"
    if 0 < share < 0.001:
        return f"{share:.2%}"
    if 0.999 < share < 1:
        return "over 99.9%"
    if 0 < share < 0.1 or 0.99 < share < 1:
        return f"{share:.1%}"
    return f"{share:.0%}"
