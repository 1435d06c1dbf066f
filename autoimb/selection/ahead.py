"""What the periods to come may give, judged from how the validated ones differ."""

import numpy as np
from scipy.special import stdtrit

from autoimb.arrays import Floats, Ints

_SPREAD = 1.5
"""How many times as far the periods ahead stray from the estimate as those that a draw leaves out. The
estimate rests on n periods, about 0.6 n lie ahead, and a draw leaves out 0.37 n, which gives
√((1 + 1/0.6) / (1/0.37 − 1)) = 1.3. The rest allows for neighbouring periods being alike, and was set on
earlier cuts of the benchmark's logs than it reports."""
_QUANTILES = (np.arange(200) + 0.5) / 200


def ahead(value: Floats, drawn: Floats, period: Ints) -> Floats:
    """Quantiles of a figure, along the first axis: Student's t, as only a few periods show how they vary."""
    freedom = max(2, len(np.unique(period)) - 1)
    return np.asarray(value + np.multiply.outer(stdtrit(freedom, _QUANTILES), _SPREAD * drawn.std(axis=0)))
