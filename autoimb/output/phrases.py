"""Sentences about a result that the terminal summary and the report share."""

from collections.abc import Mapping

from autoimb.fitting.strategy import Strategy
from autoimb.model.card import Card
from autoimb.output.plurals import plural
from autoimb.read.spelling import listed
from autoimb.runs.records import Age, Blend, Interval, MetricRecord, Result
from autoimb.schema.times import span
from autoimb.scoring.metrics import LABELS

SETTLED = (
    "The search ended by itself: every method had its turn, and the model had stopped improving. "
    "--time searches on."
)


def parameters(strategy: Strategy) -> str:
    values = [*strategy.params.items(), *strategy.classifier_params.items(), ("scaling", strategy.scaling)]
    return ", ".join(_parameter(name, value) for name, value in values)


def _parameter(name: str, value: object) -> str:
    return f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"


def shown_measures(result: Result) -> list[str]:
    """The keys of `estimate` to show, the objective first."""
    usual = ["money_saved", "cost", "g_mean", "sensitivity", "specificity", "precision", "f_value", "flagged"]
    return [name for name in dict.fromkeys([result.objective.name, *usual]) if name in result.estimate]


def figure(name: str, value: float) -> str:
    """A measure's value. Small shares keep two digits, and money does not get three decimals."""
    if abs(value) >= 10:
        return f"{value:,.2f}"
    if name in ("flagged", "precision", "f_value") and 0 < value < 0.01:
        return f"{value:.4f}"
    # With a very rare class, three decimals would show every model as perfect.
    if (name == "brier" and 0 < value < 0.01) or (name == "npv" and 0.99 < value < 1):
        return f"{value:.5f}"
    return f"{value:.3f}"


def with_interval(name: str, interval: Interval) -> str:
    return f"{figure(name, interval.value)} ({figure(name, interval.low)} to {figure(name, interval.high)})"


def rule(result: Result) -> str:
    """When a row is flagged, in a model of two classes."""
    threshold = result.best.threshold
    if threshold is None:
        cost = f"{result.metric.alarm_cost:,.10g}"
        return f"A row is flagged when its probability times its {result.data.miss_cost} exceeds {cost}."
    if result.settings["fixed_threshold"] and not result.threshold_metric:
        why = "where the classifier's own decision falls"
    else:
        why = f"tuned for {_tuned_for(result.objective)}"
    return f"A row is flagged from a probability of {threshold:.3g}, {why}."


def _tuned_for(objective: MetricRecord) -> str:
    """An area under a curve has no threshold, so another measure stands in for it."""
    return objective.label if objective.of_threshold == objective.name else LABELS[objective.of_threshold]


def money(result: Result, measures: Mapping[str, Interval]) -> str | None:
    """What the model saves, as the end of a sentence. None for a run without costs."""
    alarm_cost = result.metric.alarm_cost
    if "money_saved" not in measures or not alarm_cost:
        return None
    saved = measures["money_saved"]
    against_flagging_all = alarm_cost - measures["cost"].value
    return (
        f"{_per_thousand(saved.value)} per 1,000 rows "
        f"({_per_thousand(saved.low)} to {_per_thousand(saved.high)}), "
        "after the cost of the alarms and against flagging no row. "
        f"Against flagging every row it is {_per_thousand(against_flagging_all)}."
    )


def _per_thousand(per_row: float) -> str:
    return f"{1000 * per_row:,.0f}" if abs(per_row) >= 0.1 else f"{1000 * per_row:.2f}"


def members(blend: Blend) -> list[str]:
    """Each member with its weight. Two of the same name are told apart by their trials."""
    names = [member.name for member in blend.members]
    described = []
    for weight, member in zip(blend.weights, blend.members, strict=True):
        text = f"{weight:.0%} {member.name}"
        if names.count(member.name) > 1:
            text += f" (trial {member.trial})"
        described.append(text)
    return described


def model_kind(result: Result) -> str:
    """What was saved, as the end of a sentence."""
    if result.card:
        return card_size(result.card)
    if result.blend and len(result.blend.members) == 1:
        return f"the strategy {result.blend.members[0].name}, which is about as good and predicts faster"
    if result.blend:
        return f"a blend of {', '.join(members(result.blend))}"
    return f"the strategy {result.best.name}"


def scope(result: Result) -> str:
    """What the estimate is for, without the advice on options that follows that."""
    return result.validation.scope.rsplit("; ", 1)[0] + "."


def chance_verdict(result: Result) -> str | None:
    if result.beats_chance:
        return None
    area = result.estimate["roc_auc"]
    figures = f"its ROC-AUC is {area.value:.2f} ({area.low:.2f} to {area.high:.2f}), where guessing gives 0.5"
    return f"This model does no better than chance, as far as these rows show: {figures}."


def resampling_verdict(result: Result) -> str:
    if result.refit:
        return "Nothing was searched: the strategies and their weights are those of an earlier run."
    gain = result.resampling_gain
    if gain is None:
        return "Resampling was not compared with no resampling: that needs both, with the same classifier."
    figures = _gain(result.metric.label, gain)
    where = " on the sampled rows" if result.sampled else ""
    if gain.high < 0:
        return f"Resampling did worse than no resampling{where} ({figures})."
    verb = "beat" if gain.low > 0 else "did not beat"
    return f"Resampling {verb} no resampling{where} by more than noise ({figures})."


def constraint_verdicts(result: Result) -> list[str]:
    """Which columns are constrained, and what that cost."""
    sentences = []
    for verb, columns in (("falls", result.data.increasing), ("rises", result.data.decreasing)):
        if columns:
            sentences.append(
                f"The risk never {verb} with a higher value of: {listed(columns, len(columns))}."
            )
    if not sentences:
        return []
    cost = result.constraint_cost
    if not cost:
        return [*sentences, "What that costs is not known, since the fits without constraints failed."]
    verdict = "cost no more than noise"
    if cost["roc_auc"].low > 0:
        verdict = "cost more than noise"
    elif cost["roc_auc"].high < 0:
        verdict = "helped"
    where = " on the sampled rows" if result.sampled else ""
    figures = "; ".join(_gain(LABELS[name], each) for name, each in cost.items())
    return [*sentences, f"The constraints {verdict}{where}. The same strategy without them: {figures}."]


def card_size(card: Card) -> str:
    columns = len({each.column for each in card.characteristics})
    parts = f"{columns} {plural('column', columns)} and {card.n_bins} bins"
    size = f"one scorecard of {parts}, with totals from 0 to {card.highest_total} points"
    return size if card.cutoff is None else f"{size} and a cut-off of {card.cutoff}"


def history_verdicts(result: Result) -> list[str]:
    """What a log's history gained, and what its labels could add."""
    history = result.history
    if not history:
        return []
    entities = listed(history.entities)
    if not history.kept:
        sentences = [
            f"The history of {entities} was measured to add nothing; --entity keeps it all the same."
        ]
    else:
        made_of = "earlier rows and their known labels" if history.labels else "earlier rows"
        sentences = [
            f"The model uses the history of {entities}: {history.signals} features of {made_of}. "
            "Overrule that with --entity or --no-history."
        ]
    if history.gain:
        names = dict.fromkeys([result.objective.name, "roc_auc"])
        gains = [_gain(LABELS[name], history.gain[name]) for name in names if name in history.gain]
        amount = "more" if history.gain["roc_auc"].low > 0 else "no more"
        sentences.append(f"History gains {amount} than noise over doing without it ({'; '.join(gains)}).")
    if history.label_gain:
        known = f"after {history.judged_delay}" if history.judged_delay else "at once"
        sentences.append(
            f"Give --label-delay to use known labels as history. If they are known {known}, they could add "
            f"about {history.label_gain:.3f} of ROC-AUC."
        )
    elif history.label_gain is not None:
        sentences.append(
            "With --label-delay, known labels would be history too, but they seem to add nothing."
        )
    return sentences


def _gain(label: str, gain: Interval) -> str:
    return f"{label} {gain.value:+.3f}, interval {gain.low:+.3f} to {gain.high:+.3f}"


def other_estimates(result: Result) -> list[str]:
    """For entities never seen, for holes in history, and without the columns that give the label away."""
    names = dict.fromkeys([result.objective.name, "g_mean", "sensitivity", "specificity", "precision"])

    def sentence(case: str, estimate: Mapping[str, Interval]) -> str:
        figures = [f"{LABELS[name]} {with_interval(name, estimate[name])}" for name in names]
        return f"{case}, expect {', '.join(figures)}"

    sentences = []
    for column, estimate in result.unseen.items():
        sentences.append(sentence(f"For a value of {column} never seen in training", estimate))
    if result.history and result.history.without:
        sentences.append(
            sentence("Without history, as where recent rows or labels are missing", result.history.without)
        )
    if result.without_giveaways:
        sentences.append(sentence(f"Without {listed(result.giveaways)}", result.without_giveaways))
    return sentences


def age_range(age: Age, unit: str | None) -> str:
    return f"{span(age.start, unit)} to {span(age.end, unit)}"


def trial_counts(result: Result) -> str:
    kinds = ", ".join(f"{count} {state}" for state, count in result.trials.items() if count)
    total = sum(result.trials.values())
    return f"{total} {plural('trial', total)} ({kinds})"


def columns_by_use(result: Result) -> dict[str, list[str]]:
    return {use[0].upper() + use[1:]: names for use, names in inverted(result.uses).items()}


def inverted(remarks: Mapping[str, str]) -> dict[str, list[str]]:
    """From a remark for each name to the names for each remark."""
    names: dict[str, list[str]] = {}
    for name, remark in remarks.items():
        names.setdefault(remark, []).append(name)
    return names


def plugin_blocks(result: Result) -> list[str]:
    """The blocks of features that came from plugins, each with its provider and version."""
    described = []
    for name, origin in result.blocks.items():
        if origin["provider"] != "autoimb":
            described.append(f"{name} from {origin['provider']} {origin['version']}".rstrip())
    return described
