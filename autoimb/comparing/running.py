"""A comparison from its tables to its figures: every entrant on the same folds, each fold scored once."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from autoimb.comparing.comparison import AREAS, MEASURES, Comparison
from autoimb.comparing.design import Design, Entrant
from autoimb.comparing.fitting import FoldJob, fit_entrants
from autoimb.comparing.journal import FoldScore, Journal
from autoimb.errors import InputError, RunError
from autoimb.fitting.evaluator import facts_of
from autoimb.folds.making import make_folds
from autoimb.read.spelling import shown
from autoimb.relations.examine import examined
from autoimb.schema.dataset import Dataset
from autoimb.scoring import metrics
from autoimb.workers.pool import Pool, helper_pool

_CELLS = ("true_negatives", "false_positives", "false_negatives", "true_positives")


def compare(
    datasets: Mapping[str, Dataset],
    design: Design,
    *,
    journal: Journal | None = None,
    note: Callable[[str], None] = lambda text: None,
    advance: Callable[[], None] = lambda: None,
    jobs: int | None = 1,
) -> Comparison:
    """`advance` is called once per table and repeat. `jobs` processes fit, or with None one per core."""
    journal = journal or Journal()
    # Every table is split first, so that a bad one stops the comparison before any fitting.
    jobs_by_table = {name: _fold_jobs(name, dataset, design, note) for name, dataset in datasets.items()}
    summaries = []
    fold_rows = []
    with helper_pool(jobs) as pool, threadpool_limits(1):
        for table, fold_jobs in jobs_by_table.items():
            keys = [_journal_keys(job) for job in fold_jobs]
            problems = _fit_missing(fold_jobs, keys, journal, pool, advance)
            for entrant in design.entrants:
                name = {"table": table, "method": entrant.name, "classifier": entrant.classifier_name}
                problem = problems.get(entrant.key)
                scored = [] if problem else zip(fold_jobs, keys, strict=True)
                own = [name | _fold_row(job, journal.scores[key[entrant.key]]) for job, key in scored]
                summaries.append(name | _means(own) | _description(entrant, design, problem))
                fold_rows += own
    if not fold_rows:
        raise RunError(f"No method could be scored. The first cause: {summaries[0]['problem']}")
    return Comparison(pd.DataFrame(summaries), pd.DataFrame(fold_rows), design.baselines)


def _fold_jobs(name: str, given: Dataset, design: Design, note: Callable[[str], None]) -> list[FoldJob]:
    if given.y.max() > 1:
        raise InputError(f"{name} has {given.y.max() + 1} classes; name the rare ones with --positive.")
    dataset = examined(given, design.folds, design.seed)
    if dataset.timeline and not dataset.timeline.given:
        note(f"{name}: validated forward in {shown(dataset.order_by)}; --no-order overrules that.")
    seeds = np.random.SeedSequence(design.seed).generate_state(design.repeats)
    try:
        repeats = [make_folds(dataset, design.folds, int(seed)) for seed in seeds]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    new_notes = dataset.notes[len(given.notes) :]
    for text in [*new_notes, *repeats[0].notes]:
        note(f"{name}: {text}")

    jobs = []
    for repeat, folds in enumerate(repeats):
        job = partial(FoldJob, dataset=dataset, folds=folds, facts=facts_of(folds), design=design)
        jobs += [job(repeat=repeat, fold=fold, entrants=design.entrants) for fold in folds.scored]
    return jobs


def _journal_keys(job: FoldJob) -> dict[str, str]:
    """By entrant, a hash of all that its score on the fold depends on."""
    split = job.folds.splits[job.fold]
    about = [
        job.dataset.digest,
        job.dataset.measures,
        job.design.seed,
        job.repeat,
        job.fold,
        len(split.train),
    ]
    rows = hashlib.sha256(repr(about).encode() + split.train.tobytes() + split.valid.tobytes()).digest()
    return {
        entrant.key: hashlib.sha256(rows + job.design.fingerprint(entrant)).hexdigest()[:24]
        for entrant in job.entrants
    }


def _fit_missing(
    jobs: Sequence[FoldJob],
    keys: Sequence[Mapping[str, str]],
    journal: Journal,
    pool: Pool,
    advance: Callable[[], None],
) -> dict[str, str]:
    """Adds to the journal what it lacks of one table. Gives the first problem of each entrant that failed."""
    missing = [
        replace(job, entrants=[each for each in job.entrants if key[each.key] not in journal.scores])
        for job, key in zip(jobs, keys, strict=True)
    ]
    # It fills up as the outcomes come in, which spares a failed entrant the folds not yet begun.
    problems: dict[str, str] = {}
    outcomes = pool.mapped(partial(fit_entrants, problems), missing, 1)
    for job, key, outcome in zip(jobs, keys, outcomes, strict=True):
        journal.add({key[entrant]: score for entrant, score in outcome.scores.items()})
        for entrant, problem in outcome.problems.items():
            problems.setdefault(entrant, problem)
        if job.fold == job.folds.scored[-1]:
            advance()
    return problems


def _fold_row(job: FoldJob, score: FoldScore) -> dict[str, Any]:
    confusion = np.array(score.confusion)
    has_both_classes = confusion.sum(axis=1).all()
    measures = _of_confusions(confusion) | score.areas if has_both_classes else {}
    return {
        "repeat": job.repeat + 1,
        "fold": job.fold + 1,
        **{name: float(measures.get(name, np.nan)) for name in MEASURES},
        **dict(zip(_CELLS, confusion.ravel().tolist(), strict=True)),
        "params": json.dumps(score.params),
    }


def _of_confusions(confusions: Any) -> dict[str, Any]:
    return {name: metrics.MEASURES[name](confusions) for name in MEASURES if name not in AREAS}


def _means(fold_rows: list[dict[str, Any]]) -> dict[str, float]:
    """Over the repeats. Each pools its folds' counts, but averages their areas: their scores may differ."""
    by_repeat = pd.DataFrame(columns=list(MEASURES), dtype=float)
    if fold_rows:
        repeats = pd.DataFrame(fold_rows).groupby("repeat")
        confusions = repeats[list(_CELLS)].sum().to_numpy().reshape(-1, 2, 2)
        by_repeat = repeats[list(AREAS)].mean().assign(**_of_confusions(confusions))
    means = {}
    for measure in MEASURES:
        means[measure] = by_repeat[measure].mean()
        means[f"{measure}_sd"] = by_repeat[measure].std()
    return means


def _description(entrant: Entrant, design: Design, problem: str | None) -> dict[str, Any]:
    method = entrant.method
    return {
        "params": json.dumps(dict(design.params[method.name])) if method.name in design.params else None,
        "provider": method.provider,
        "version": method.version,
        "problem": problem,
        "threshold": "tuned" if entrant.tunes_threshold else "own",
        "tuned": " ".join(design.free(entrant)) if design.tunes(entrant) else None,
    }
