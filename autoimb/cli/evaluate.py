"""autoimb evaluate"""

from pathlib import Path
from typing import Any

import click

from autoimb.cli import options
from autoimb.files import atomic, require_file_place, require_outside_run


@click.command()
@click.argument("run_dir", type=options.PATH)
@options.files
@click.option("--by", metavar="COL", help="Also measure each value of this column, or each month of a date.")
@click.option(
    "--audit", metavar="COL", multiple=True, help="Compare its groups. Repeatable.  [default: the run's]"
)
@click.option("--entity", metavar="COL", help="Count its values, such as cards.  [default: the run's]")
@click.option("--period", metavar="SPAN", help="Review entities in periods of this length.  [default: 1d]")
@click.option(
    "--top",
    metavar="N",
    type=click.IntRange(min=1),
    help="Review the N riskiest entities in each period.  [default: the flagged ones]",
)
@click.option("--review-again", is_flag=True, help="Keep an entity in the review after it was found.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the summary.")
@click.option("--report", metavar="OUT.html", type=options.PATH, help="Write a page.")
@options.target
@options.weight
@options.history
@options.store
@options.plugins
@options.reading
@options.tracking_uri
@options.experiment_of_run
@options.no_tracking
def evaluate(run_dir: Path, report: Path | None, **given: Any) -> None:
    """Measure a run's model on labelled rows, beside what it expected."""
    from autoimb.cli.tables import earlier_events, history_of, input_of, model_of, paths_read, say
    from autoimb.evaluating.entities import Counting
    from autoimb.evaluating.evaluate import evaluate
    from autoimb.output.evaluation import summary
    from autoimb.output.joins import match_sentences
    from autoimb.output.report import render_evaluation
    from autoimb.output.tracking.afterwards import log_evaluation
    from autoimb.read.casting import stacked
    from autoimb.runs.folder import MODEL
    from autoimb.runs.records import dumps
    from autoimb.runs.sealing import ModelFile
    from autoimb.schema.joins import matches_of

    source = input_of(given)
    history = history_of(given)
    if report:
        require_file_place(report, paths_read(given, source, *history))
        require_outside_run(report, run_dir)
    model = model_of(run_dir, given)
    table = model.schema.table(stacked(list(source.parts(model.schema.expected(), kept=True))))
    evaluation = evaluate(
        model,
        model.result,
        table,
        y=given["target"],
        by=given["by"],
        audit=given["audit"] or None,
        weight=given["weight"],
        earlier=earlier_events(model, history),
        counting=Counting(
            entity=given["entity"],
            period=given["period"],
            top=given["top"],
            review_again=given["review_again"],
        ),
    )
    page = render_evaluation(evaluation, model.result, ModelFile.of(run_dir / MODEL))
    if report:
        with atomic(report) as temporary:
            temporary.write_bytes(page.encode(errors="replace"))

    say(f"Read {source.name}: {table.detected}.")
    say(*match_sentences(model.schema.joins, matches_of(table)))
    for warning in evaluation.drift:
        say(f"Drift: {warning}")
    if given["as_json"]:
        click.echo(dumps(evaluation, escaped=True), nl=False)
    else:
        say(*summary(evaluation, model.result), err=False)
    if report:
        say(f"Wrote {report}")
    if not given["no_tracking"]:
        say(log_evaluation(run_dir, evaluation, page, given["tracking_uri"], given["experiment"]))
