"""An entity whose IDs pass for a measurement."""

import numpy as np
import pandas as pd
import pytest

from autoimb import AutoImbClassifier


@pytest.mark.slow
@pytest.mark.parametrize("label_delay", [None, "2d"])
def test_no_part_of_the_model_keeps_its_values(payments, label_delay):
    log = payments(60, per_day=60).dropna()
    log["unit"] = pd.factorize(log.pop("card_id"))[0] * 7 + 1000
    estimator = AutoImbClassifier(n_trials=1, n_jobs=0, folds=2, label_delay=label_delay)
    model = estimator.fit(log.drop(columns="fraud"), log.fraud, order_by="time").model_

    assert "unit" in model.history.entities
    assert "unit" in model.schema.numeric
    assert len(model.parts) > 1
    sources = {name for block in model.blocks for output in block.outputs() for name in output.sources}
    plain = {output.name for block in model.blocks for output in block.outputs()}
    assert "unit" in sources
    assert "unit" not in plain
    assert not np.isin(model.profile.cuts, log.unit).any()
