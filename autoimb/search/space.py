"""The search space for one table, assembled from what the plugins declare."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, Self, TypeVar

from autoimb.errors import InputError
from autoimb.features.encoder import SCALINGS
from autoimb.fitting.strategy import Strategy
from autoimb.plugin.calls import Params
from autoimb.plugin.kinds import Classifier, Ensemble, Method, Weighting, mismatch, takes_classifier
from autoimb.plugin.registry import Registry
from autoimb.plugin.space import EmptyRange, Facts, defaults, narrow
from autoimb.search.settings import Settings

BASELINE = ("none", "logistic")
PORTFOLIO, SMALL = Path(__file__).with_name("portfolio.json"), 3000
"""benchmarks/portfolio.py writes it: one list for folds of up to so many rows, and one for larger ones."""
_BEFORE_CONTROL = 4
"""So many strategies bring nearly all that the portfolio does."""
_MEMBER_COST = 5
"""An ensemble fits its classifier many times over, so it is given the cheap ones if there are any."""

Kind = TypeVar("Kind", bound=Method)


@dataclass(frozen=True)
class SearchSpace:
    """Methods and classifiers, cheapest first, with their ranges narrowed to the table."""

    methods: dict[str, Method]
    classifiers: dict[str, Classifier]
    skipped: dict[str, str]
    learnt: Sequence[Sequence[Any]] = ()
    """The arguments of `strategy`, for each entry of the portfolio."""

    def partners(self, method: Method) -> list[str]:
        """The classifiers that can go with a method."""
        able = [n for n, c in self.classifiers.items() if not mismatch(method, c)]
        cheap = [name for name in able if self.classifiers[name].cost <= _MEMBER_COST]
        if not takes_classifier(method):
            return []
        return cheap if cheap and isinstance(method, Ensemble) else able

    def without(self, reasons: Mapping[str, str]) -> Self:
        """Also leaves out the methods that then have no classifier."""
        classifiers = {name: c for name, c in self.classifiers.items() if name not in reasons}
        space = replace(self, classifiers=classifiers)
        lonely = {
            name: next((str(mismatch(method, c)) for c in classifiers.values()), "no classifier is left")
            for name, method in self.methods.items()
            if takes_classifier(method) and not space.partners(method)
        }
        skipped = {**lonely, **self.skipped, **reasons}
        methods = {name: method for name, method in self.methods.items() if name not in skipped}
        return replace(space, methods=methods, skipped=skipped)

    def allows(self, strategy: Strategy) -> bool:
        method = self.methods.get(strategy.method)
        return method is not None and (strategy.classifier or "") in (self.partners(method) or [""])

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
        first, *second = map(_within, self.parts(strategy), (strategy.params, strategy.classifier_params))
        return replace(strategy, params=first, classifier_params=second[0] if second else {})

    def portfolio(self) -> Iterator[Strategy]:
        """The baseline, and then the strategies that were found to be good together."""
        baseline: Sequence[Any] = BASELINE[0], {}, BASELINE[1], {}, SCALINGS[0]
        found = [strategy for entry in [baseline, *self.learnt] if (strategy := self.strategy(*entry))]
        # With one resampler's control among them, even a short search has a verdict on resampling.
        plain = {method.name for methods in self._without_resampling() for method in methods}
        resamplers = [strategy for strategy in found if strategy.classifier and strategy.method not in plain]
        control = [control for strategy in resamplers[:1] for control in self.controls(strategy)][:1]
        return chain(found[:_BEFORE_CONTROL], control, found[_BEFORE_CONTROL:])

    def introductions(self) -> Iterator[Strategy]:
        """Between them they use every method and every classifier."""
        plain, weightings = self._without_resampling()
        hosts = {
            name: host
            for name in self.classifiers
            for host in reversed([*weightings, *plain] or list(self.methods.values()))
            if name in self.partners(host)
        }
        usual = [self._start(host, name) for name, host in hosts.items()]
        methods = (self._start(m, self._first_partner(m)) for m in self.methods.values())
        variants = (
            self._start(host, name, params, scaling)
            for scaling in reversed(SCALINGS)
            for name, host in hosts.items()
            for params in [*self.classifiers[name].starts, {}]
            if scaling == SCALINGS[0] or self.classifiers[name].scaled
        )
        # Taking turns gives even a short search some of each. After a portfolio, which has its own variants,
        # the methods wait for nothing.
        if self.learnt:
            return chain(_in_turns(methods, usual), variants)
        return chain(usual, _in_turns(methods, variants))

    def controls(self, strategy: Strategy) -> Iterator[Strategy]:
        """The same classifier with the same parameters, on the rows as they are."""
        for methods in self._without_resampling():
            yield from (replace(strategy, method=m.name, params=defaults(m.space)) for m in methods[:1])

    def _without_resampling(self) -> tuple[list[Method], list[Method]]:
        methods = self.methods.values()
        return [m for m in methods if m.name == BASELINE[0]], [m for m in methods if isinstance(m, Weighting)]

    def _first_partner(self, method: Method) -> str | None:
        partners = self.partners(method)
        return BASELINE[1] if BASELINE[1] in partners else next(iter(partners), None)

    def _start(
        self, method: Method, classifier: str | None, params: Params | None = None, scaling: str = SCALINGS[0]
    ) -> Strategy:
        own = {**defaults(self.classifiers[classifier].space), **(params or {})} if classifier else {}
        return Strategy(method.name, classifier, defaults(method.space), own, scaling)


def _in_turns(*sources: Iterable[Strategy]) -> Iterator[Strategy]:
    return filter(None, chain.from_iterable(zip_longest(*sources)))


def _within(method: Method, params: Params) -> dict[str, Any]:
    def nearest(value: Any, parameter: Any) -> Any:
        return value if value in parameter else min(max(value, parameter.low), parameter.high)

    return {name: nearest(params.get(name, p.default), p) for name, p in method.space.items()}


def make_space(registry: Registry, settings: Settings, facts: Facts, rows: int) -> SearchSpace:
    named = {*settings.methods, *settings.classifiers}
    methods: list[Method] = [*map(registry.method, settings.methods or registry.methods)]
    classifiers = [*map(registry.classifier, settings.classifiers or registry.classifiers)]
    skipped: dict[str, str] = {}

    def usable(candidates: Iterable[Kind]) -> dict[str, Kind]:
        kept = {}
        for method in sorted(candidates, key=lambda method: (method.cost, method.name)):
            if reason := method.name not in named and _not_by_default(method, settings, rows):
                skipped[method.name] = reason
                continue
            try:
                kept[method.name] = replace(method, space=narrow(method.space, facts))
            except EmptyRange as error:
                skipped[method.name] = str(error)
        return kept

    learnt = [] if named else json.loads(PORTFOLIO.read_text())["large" if rows > SMALL else "small"]
    space = SearchSpace(usable(methods), usable(classifiers), skipped, learnt).without({})
    if not space.methods:
        reasons = "; ".join(f"{m.name}: {space.skipped[m.name]}" for m in methods[:3])
        raise InputError(f"No chosen method applies to this table ({reasons}); name others with --methods.")
    return space


def _not_by_default(method: Method, settings: Settings, rows: int) -> str | None:
    if not method.by_default:
        return "searched only when named"
    if method.too_slow(rows):
        return f"too slow above {method.max_rows:,} training rows; name it to run it anyway"
    if settings.classifiers and not takes_classifier(method):
        return "it has its own classifier, not one of those chosen"
    return None
