"""Storing a finished run together with the report that describes it."""

from pathlib import Path

from autoimb.output.report import render_report
from autoimb.results.operating import Finished
from autoimb.runs.folder import RunFolder
from autoimb.runs.sealing import ModelFile


def save_outcome(folder: RunFolder, finished: Finished) -> None:
    records = folder.records()

    def report(model_file: Path) -> str:
        return render_report(finished.result, records, ModelFile.of(model_file))

    folder.finish(finished.model, finished.evidence, report, finished.result)
