"""Names from `folds`, `making` and `validation`, where other packages import them."""

from autoimb.folds.folds import Folds
from autoimb.folds.making import make_folds, unsplit
from autoimb.folds.validation import Validation

__all__ = ["Folds", "Validation", "make_folds", "unsplit"]
