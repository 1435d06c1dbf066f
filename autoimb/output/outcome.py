"""Storing a finished run together with the report that describes it."""

from autoimb.output.report import render_report
from autoimb.results.operating import Finished
from autoimb.runs.folder import RunFolder


def save_outcome(folder: RunFolder, finished: Finished) -> None:
    report = render_report(finished.result, folder.records())
    folder.finish(finished.model, finished.evidence, report, finished.result)
