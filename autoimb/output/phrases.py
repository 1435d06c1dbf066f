"""Sentences about a result that the terminal summary and the report share."""

from autoimb.runs.records import Result
from autoimb.scoring.metrics import LABELS
from autoimb.search.strategy import Strategy


def parameters(strategy: Strategy) -> str:
    values = [*strategy.params.items(), *strategy.classifier_params.items(), ("scaling", strategy.scaling)]
    return ", ".join(f"{name}={v:.3g}" if isinstance(v, float) else f"{name}={v}" for name, v in values)


def shown_measures(result: Result) -> list[str]:
    """The keys of `estimate` to show, the objective first."""
    usual = ["cost", "g_mean", "sensitivity", "specificity", "precision", "f_value", "flagged"]
    return [name for name in dict.fromkeys([result.metric.name, *usual]) if name in result.estimate]


def chance_verdict(result: Result) -> str | None:
    area = result.estimate["roc_auc"]
    figures = f"its ROC-AUC is {area.value:.2f} ({area.low:.2f} to {area.high:.2f}), where guessing gives 0.5"
    verdict = f"This model does no better than chance, as far as these rows show: {figures}."
    return None if result.beats_chance else verdict


def resampling_verdict(result: Result) -> str:
    if (gain := result.resampling_gain) is None:
        return "Resampling was not compared with no resampling: that needs both, with the same classifier."
    figures = f"{result.metric.label} {gain.value:+.3f}, interval {gain.low:+.3f} to {gain.high:+.3f}"
    where = " on the sampled rows" if result.sampled else ""
    if gain.high < 0:
        return f"Resampling did worse than no resampling{where} ({figures})."
    verb = "beat" if gain.low > 0 else "did not beat"
    return f"Resampling {verb} no resampling{where} by more than noise ({figures})."


def unseen_values(result: Result) -> list[str]:
    names = dict.fromkeys([result.metric.name, "g_mean", "sensitivity", "specificity", "precision"])
    return [
        f"For a value of {column} never seen in training, expect "
        + ", ".join(f"{LABELS[n]} {e[n].value:.3f} ({e[n].low:.3f} to {e[n].high:.3f})" for n in names)
        for column, e in result.unseen.items()
    ]


def trial_counts(result: Result) -> str:
    kinds = ", ".join(f"{count} {state}" for state, count in result.trials.items() if count)
    total = sum(result.trials.values())
    return f"{total} trial{'s' * (total != 1)} ({kinds})"


def columns_by_use(result: Result) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, use in result.uses.items():
        found.setdefault(use[0].upper() + use[1:], []).append(name)
    return found
