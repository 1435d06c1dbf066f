"""The one hook."""

from collections.abc import Iterable

import pluggy

from autoimb.plugin.kinds import Method

hookspec = pluggy.HookspecMarker("autoimb")
hookimpl = pluggy.HookimplMarker("autoimb")


@hookspec
def autoimb_methods() -> Iterable[Method]:
    """Return the samplers, weightings, ensembles and classifiers that this plugin provides."""
    raise NotImplementedError
