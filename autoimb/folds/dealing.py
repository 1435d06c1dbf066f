"""Names from `stratified`, where other packages import them."""

from autoimb.folds.stratified import strata, stratified_group_folds as deal

__all__ = ["deal", "strata"]
