"""The search space for one table, assembled from what the plugins declare."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from autoimb.errors import InputError
from autoimb.features.encoder import SCALINGS
from autoimb.fitting.strategy import Strategy
from autoimb.plugin.calls import Params
from autoimb.plugin.kinds import Classifier, Ensemble, Method, Weighting, can_obey, mismatch, takes_classifier
from autoimb.plugin.registry import Registry
from autoimb.plugin.space import EmptyRange, Facts, defaults, narrow
from autoimb.search.policy import SearchPolicy
from autoimb.search.settings import Settings

BASELINE = Strategy("none", "logistic")
PORTFOLIO = Path(__file__).with_name("portfolio.json")
"""docs/benchmarks.md says how its lists were chosen."""
_USUAL_SCALING = SCALINGS[0]
_DISOBEYS = "it cannot obey --increasing or --decreasing"

Kind = TypeVar("Kind", bound=Method)


@dataclass(frozen=True, kw_only=True)
class SearchSpace:
    """Methods and classifiers, cheapest first, with their ranges narrowed to the table."""

    methods: dict[str, Method]
    classifiers: dict[str, Classifier]
    skipped: dict[str, str]
    """By name, why a method or classifier is left out."""
    portfolio: Sequence[Strategy]
    """Strategies that were found to be good together, not yet narrowed to the table."""
    policy: SearchPolicy

    def partners(self, method: Method) -> list[str]:
        """The classifiers that can go with a method."""
        if not takes_classifier(method):
            return []
        able = [name for name, classifier in self.classifiers.items() if not mismatch(method, classifier)]
        if not isinstance(method, Ensemble):
            return able
        cheap = [name for name in able if self.classifiers[name].cost <= self.policy.max_member_cost]
        return cheap or able

    def without(self, reasons: Mapping[str, str]) -> Self:
        """Also leaves out the methods that then have no classifier."""
        classifiers = {name: kept for name, kept in self.classifiers.items() if name not in reasons}
        space = replace(self, classifiers=classifiers)
        skipped = {**space._methods_without_partner(), **self.skipped, **reasons}
        methods = {name: method for name, method in self.methods.items() if name not in skipped}
        return replace(space, methods=methods, skipped=skipped)

    def allows(self, strategy: Strategy) -> bool:
        if strategy.method not in self.methods:
            return False
        if partners := self.partners(self.methods[strategy.method]):
            return strategy.classifier in partners
        return not strategy.classifier

    def parts(self, strategy: Strategy) -> list[Method]:
        method = self.methods[strategy.method]
        return [method, self.classifiers[strategy.classifier]] if strategy.classifier else [method]

    def strategy(
        self, method: str, params: Params, classifier: str | None, own: Params, scaling: str
    ) -> Strategy | None:
        """With defaults for the other parameters, and within this table's ranges. None if left out."""
        strategy = Strategy(method, classifier, dict(params), dict(own), scaling)
        return self.narrowed(strategy) if self.allows(strategy) else None

    def narrowed(self, strategy: Strategy) -> Strategy:
        params = _within_ranges(self.methods[strategy.method], strategy.params)
        classifier_params = {}
        if strategy.classifier:
            classifier = self.classifiers[strategy.classifier]
            classifier_params = _within_ranges(classifier, strategy.classifier_params)
        return replace(strategy, params=params, classifier_params=classifier_params)

    def opening(self) -> Iterator[Strategy]:
        """The portfolio. The baseline comes before it, unless it has a place there."""
        wanted = self.portfolio if BASELINE in self.portfolio else [BASELINE, *self.portfolio]
        found = [self.narrowed(strategy) for strategy in wanted if self.allows(strategy)]
        resamplers = list(filter(self.resamples, found))
        # With one resampler's control among them, even a short search has a verdict on resampling.
        if resamplers and (controls := self.controls(resamplers[0])):
            found.insert(self.policy.trials_before_control, controls[0])
        return iter(found)

    @cached_property
    def favourites(self) -> list[Strategy]:
        return [self.narrowed(each) for each in self.portfolio if self.allows(each)][: self.policy.favourites]

    def resamples(self, strategy: Strategy) -> bool:
        """Whether it gives a classifier other rows, so that it can have a control."""
        leave_the_rows = {method.name for method in [*self._no_method(), *self._weightings()]}
        return bool(strategy.classifier) and strategy.method not in leave_the_rows

    def without_slow(self) -> Self:
        parts = [*self.methods.values(), *self.classifiers.values()]
        return self.without({part.name: "it is slow" for part in parts if self._is_slow(part)})

    def other_classifiers(self, tried: Sequence[Strategy]) -> Iterator[Strategy]:
        """Those that none of the `tried` strategies has, at their defaults."""
        return (self._start(host, name) for name, host in self._newcomers(tried).items())

    def other_starts(self, tried: Sequence[Strategy]) -> Iterator[Strategy]:
        """The same classifiers at their declared starts and defaults, with each scaling that matters."""
        for scaling in reversed(SCALINGS):
            for name, host in self._newcomers(tried).items():
                classifier = self.classifiers[name]
                if classifier.scaled or scaling == _USUAL_SCALING:
                    for params in [*classifier.starts, {}]:
                        yield self._start(host, name, params, scaling)

    def at_defaults(self, method: Method) -> Strategy:
        return self._start(method, self._first_partner(method))

    def controls(self, strategy: Strategy) -> list[Strategy]:
        """The same classifier with the same parameters, on the rows as they are."""
        methods = [*self._no_method(), *self._weightings()[:1]]
        return [replace(strategy, method=method.name, params=defaults(method.space)) for method in methods]

    def _methods_without_partner(self) -> dict[str, str]:
        reasons = {}
        for name, method in self.methods.items():
            if takes_classifier(method) and not self.partners(method):
                mismatches = [str(mismatch(method, classifier)) for classifier in self.classifiers.values()]
                reasons[name] = mismatches[0] if mismatches else "no classifier is left"
        return reasons

    def _no_method(self) -> list[Method]:
        """The method that does nothing, if it is searched."""
        return [method for method in self.methods.values() if method.name == BASELINE.method]

    def _weightings(self) -> list[Method]:
        return [method for method in self.methods.values() if isinstance(method, Weighting)]

    def _newcomers(self, tried: Sequence[Strategy]) -> dict[str, Method]:
        """By classifier, its host."""
        known = {strategy.classifier for strategy in tried}
        known |= {name for name, classifier in self.classifiers.items() if self._is_slow(classifier)}
        return {name: host for name, host in self._hosts().items() if name not in known}

    def _is_slow(self, part: Method) -> bool:
        """Such a part had its chance when the portfolio was learnt, and waits for a long search."""
        return bool(self.portfolio) and part.provider == "autoimb" and part.cost > self.policy.max_early_cost

    def _hosts(self) -> dict[str, Method]:
        """By classifier, the method that it is first tried with: one that does not resample, if any."""
        preferred = [*self._weightings(), *self._no_method()] or list(self.methods.values())
        hosts = {}
        for name in self.classifiers:
            for method in preferred:
                if name in self.partners(method):
                    hosts[name] = method
                    break
        return hosts

    def _first_partner(self, method: Method) -> str | None:
        partners = self.partners(method)
        if BASELINE.classifier in partners:
            return BASELINE.classifier
        return partners[0] if partners else None

    def _start(
        self,
        method: Method,
        classifier: str | None,
        params: Params | None = None,
        scaling: str = _USUAL_SCALING,
    ) -> Strategy:
        """At the defaults, but for the classifier's `params`."""
        classifier_params = {}
        if classifier:
            classifier_params = {**defaults(self.classifiers[classifier].space), **(params or {})}
        return Strategy(method.name, classifier, defaults(method.space), classifier_params, scaling)


def load_portfolio(name: str) -> list[Strategy]:
    entries = json.loads(PORTFOLIO.read_text())[name]
    return [
        Strategy(method, classifier, params, classifier_params, scaling)
        for method, params, classifier, classifier_params, scaling in entries
    ]


def make_space(
    registry: Registry,
    settings: Settings,
    facts: Facts,
    fold_rows: int,
    *,
    portfolio: Sequence[Strategy],
    policy: SearchPolicy,
    constrained: bool = False,
) -> SearchSpace:
    """The portfolio is left out if the user names methods or classifiers."""
    named = {*settings.methods, *settings.classifiers}
    methods: list[Method] = [registry.method(name) for name in settings.methods or registry.methods]
    classifiers = [registry.classifier(name) for name in settings.classifiers or registry.classifiers]
    skipped: dict[str, str] = {}

    def usable(candidates: Iterable[Kind]) -> dict[str, Kind]:
        kept = {}
        for method in sorted(candidates, key=lambda method: (method.cost, method.name)):
            if constrained and not can_obey(method):
                skipped[method.name] = _DISOBEYS
                continue
            if method.name not in named and (reason := _why_not_by_default(method, settings, fold_rows)):
                skipped[method.name] = reason
                continue
            try:
                kept[method.name] = replace(method, space=narrow(method.space, facts))
            except EmptyRange as error:
                skipped[method.name] = str(error)
        return kept

    space = SearchSpace(
        methods=usable(methods),
        classifiers=usable(classifiers),
        skipped=skipped,
        portfolio=[] if named else portfolio,
        policy=policy,
    )
    if constrained and not any(map(can_obey, classifiers)):
        able = [name for name, classifier in registry.classifiers.items() if can_obey(classifier)]
        raise InputError(
            f"No chosen classifier can obey --increasing or --decreasing; choose among {', '.join(able)}."
        )
    # This leaves out the methods that no classifier suits.
    space = space.without({})
    if not space.methods:
        reasons = "; ".join(f"{method.name}: {space.skipped[method.name]}" for method in methods[:3])
        raise InputError(f"No chosen method applies to this table ({reasons}); name others with --methods.")
    return space


def _why_not_by_default(method: Method, settings: Settings, fold_rows: int) -> str | None:
    if not method.by_default:
        return "searched only when named"
    if method.too_slow(fold_rows):
        return f"too slow above {method.max_rows:,} training rows; name it to run it anyway"
    if settings.classifiers and not takes_classifier(method):
        return "it has its own classifier, not one of those chosen"
    return None


def _within_ranges(method: Method, params: Params) -> dict[str, Any]:
    """Every parameter: the allowed value nearest to the given one, or else the default."""

    def nearest(value: Any, parameter: Any) -> Any:
        return value if value in parameter else min(max(value, parameter.low), parameter.high)

    return {
        name: nearest(params.get(name, parameter.default), parameter)
        for name, parameter in method.space.items()
    }
