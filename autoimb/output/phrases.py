"""Sentences about a result that the terminal summary and the report share."""

from collections.abc import Mapping

from autoimb.fitting.strategy import Strategy
from autoimb.read.spelling import listed
from autoimb.runs.records import Age, Blend, Interval, Objective, Result
from autoimb.schema.times import span
from autoimb.scoring.metrics import LABELS


def parameters(strategy: Strategy) -> str:
    values = [*strategy.params.items(), *strategy.classifier_params.items(), ("scaling", strategy.scaling)]
    return ", ".join(f"{name}={v:.3g}" if isinstance(v, float) else f"{name}={v}" for name, v in values)


def shown_measures(result: Result) -> list[str]:
    """The keys of `estimate` to show, the objective first."""
    usual = ["money_saved", "cost", "g_mean", "sensitivity", "specificity", "precision", "f_value", "flagged"]
    return [name for name in dict.fromkeys([result.objective.name, *usual]) if name in result.estimate]


def figure(name: str, value: float) -> str:
    """A measure's value. Small shares keep two digits, and money does not get three decimals."""
    if abs(value) >= 10:
        return f"{value:,.2f}"
    return (
        f"{value:.4f}" if name in ("flagged", "precision", "f_value") and 0 < value < 0.01 else f"{value:.3f}"
    )


def with_interval(name: str, e: Interval) -> str:
    return f"{figure(name, e.value)} ({figure(name, e.low)} to {figure(name, e.high)})"


def rule(result: Result) -> str:
    """When a row is flagged, in a model of two classes."""
    if (threshold := result.best.threshold) is None:
        cost = f"{result.metric.alarm_cost:,.10g}"
        return f"A row is flagged when its probability times its {result.data.miss_cost} exceeds {cost}."
    own = result.settings["fixed_threshold"] and not result.threshold_metric
    why = "where the classifier's own decision falls" if own else f"tuned for {_tuned_for(result.objective)}"
    return f"A row is flagged from a probability of {threshold:.3g}, {why}."


def _tuned_for(objective: Objective) -> str:
    """An area under a curve has no threshold, so another measure stands in for it."""
    return objective.label if objective.of_threshold == objective.name else LABELS[objective.of_threshold]


def money(result: Result, measures: Mapping[str, Interval]) -> str | None:
    """The end of a sentence, for a run with costs."""
    if "money_saved" not in measures or not (alarm := result.metric.alarm_cost):
        return None
    saved, over_all = measures["money_saved"], alarm - measures["cost"].value

    def thousand(value: float) -> str:
        return f"{1000 * value:,.0f}" if abs(value) >= 0.1 else f"{1000 * value:.2f}"

    return (
        f"{thousand(saved.value)} per 1,000 rows ({thousand(saved.low)} to {thousand(saved.high)}), "
        f"after the cost of the alarms and against flagging no row. "
        f"Against flagging every row it is {thousand(over_all)}."
    )


def members(blend: Blend) -> list[str]:
    """Two of one name are told apart by their trials."""
    names = [member.name for member in blend.members]
    trials = (f" (trial {m.trial})" * (names.count(m.name) > 1) for m in blend.members)
    return [
        f"{weight:.0%} {name}{trial}"
        for weight, name, trial in zip(blend.weights, names, trials, strict=True)
    ]


def chance_verdict(result: Result) -> str | None:
    area = result.estimate["roc_auc"]
    figures = f"its ROC-AUC is {area.value:.2f} ({area.low:.2f} to {area.high:.2f}), where guessing gives 0.5"
    verdict = f"This model does no better than chance, as far as these rows show: {figures}."
    return None if result.beats_chance else verdict


def resampling_verdict(result: Result) -> str:
    if result.refit:
        return "Nothing was searched: the strategies and their weights are those of an earlier run."
    if (gain := result.resampling_gain) is None:
        return "Resampling was not compared with no resampling: that needs both, with the same classifier."
    figures = f"{result.metric.label} {gain.value:+.3f}, interval {gain.low:+.3f} to {gain.high:+.3f}"
    where = " on the sampled rows" if result.sampled else ""
    if gain.high < 0:
        return f"Resampling did worse than no resampling{where} ({figures})."
    verb = "beat" if gain.low > 0 else "did not beat"
    return f"Resampling {verb} no resampling{where} by more than noise ({figures})."


def other_estimates(result: Result) -> list[str]:
    """For entities never seen, and without the columns that give the label away."""
    names = dict.fromkeys([result.objective.name, "g_mean", "sensitivity", "specificity", "precision"])
    cases = {f"For a value of {column} never seen in training": e for column, e in result.unseen.items()}
    if result.without_giveaways:
        cases[f"Without {listed(result.giveaways)}"] = result.without_giveaways
    return [
        f"{case}, expect " + ", ".join(f"{LABELS[n]} {with_interval(n, estimate[n])}" for n in names)
        for case, estimate in cases.items()
    ]


def age_range(age: Age, unit: str | None) -> str:
    return f"{span(age.start, unit)} to {span(age.end, unit)}"


def trial_counts(result: Result) -> str:
    kinds = ", ".join(f"{count} {state}" for state, count in result.trials.items() if count)
    total = sum(result.trials.values())
    return f"{total} trial{'s' * (total != 1)} ({kinds})"


def columns_by_use(result: Result) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, use in result.uses.items():
        found.setdefault(use[0].upper() + use[1:], []).append(name)
    return found
