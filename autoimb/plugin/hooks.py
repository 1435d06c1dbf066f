"""The hooks."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from autoimb.plugin.blocks import Block
    from autoimb.plugin.kinds import Method

hookspec = pluggy.HookspecMarker("autoimb")
hookimpl = pluggy.HookimplMarker("autoimb")


@hookspec
def autoimb_methods() -> Iterable["Method"]:
    """Return the samplers, weightings, ensembles and classifiers that this plugin provides."""
    raise NotImplementedError


@hookspec
def autoimb_features() -> Iterable["Block"]:
    """Return the blocks of features that this plugin provides, not yet fitted."""
    raise NotImplementedError
