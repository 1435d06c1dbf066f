"""The policy's values reach the selection."""

import numpy as np
import pytest

from autoimb.fitting.strategy import Strategy
from autoimb.folds.validation import Validation
from autoimb.scoring.blending import BlendPolicy
from autoimb.scoring.decision import Objective
from autoimb.scoring.goal import Metric
from autoimb.search.policy import SelectionPolicy
from autoimb.search.trial import Trial
from autoimb.selection.bootstrap import Bootstrap
from autoimb.selection.recipe import select

N_ROWS = 2000
OBJECTIVE = Objective(Metric())


@pytest.fixture(scope="module")
def rows():
    return Validation(
        rows=np.arange(N_ROWS),
        y=(np.arange(N_ROWS) % 5 == 0).astype(int),
        weight=np.ones(N_ROWS),
        units=np.arange(N_ROWS),
        fold=np.zeros(N_ROWS, int),
        amount=None,
    )


@pytest.fixture(scope="module")
def trials(rows):
    """Each sees the label through noise of its own, so all earn a place in a blend."""
    rng = np.random.default_rng(0)
    return [
        Trial(
            number=number,
            strategy=Strategy("none", f"view{number}"),
            stage=0,
            state="complete",
            seconds=0,
            finished=0,
            provider="",
            version="",
            code="",
            resamples=False,
            before=[],
            after=[],
            unchanged=True,
            train_rows=N_ROWS,
            scores=rng.normal(rows.y, 1.5)[:, None],
        )
        for number in range(4)
    ]


def selected(trials, rows, policy):
    return select(trials, rows, np.ones(N_ROWS), OBJECTIVE, blend=True, policy=policy)


@pytest.mark.parametrize(
    ("policy", "n_members"),
    [
        (SelectionPolicy(), 4),
        (SelectionPolicy(blend=BlendPolicy(max_members=2)), 2),
        (SelectionPolicy(single_margin=-100), 1),
    ],
)
def test_it_sets_the_size_of_the_blend(trials, rows, policy, n_members):
    assert len(selected(trials, rows, policy).saved.members) == n_members


def test_every_draw_selects_by_it(trials, rows):
    policy = SelectionPolicy(blend=BlendPolicy(max_members=2), min_draws=4, max_draws=4)
    bootstrap = Bootstrap(trials, rows, OBJECTIVE, 0, map, policy)
    evidence, _ = bootstrap.evidence(selected(trials, rows, policy), blend=True)
    assert len(evidence.counts) == 4
    assert max(len(choice.members) for choice in evidence.saved[1:]) == 2
