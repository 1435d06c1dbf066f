"""What the summary, the report and MLflow say of the methods and their parameters."""

from collections.abc import Sequence

from autoimb.output.plurals import plural
from autoimb.read.spelling import listed
from autoimb.runs.records import Entry, Findings, GoodRange


def basis(findings: Findings) -> str:
    """How the methods were compared, as the end of a sentence."""
    classifier = f" with {findings.classifier}" if findings.classifier else ""
    return f"at their defaults{classifier}, trained on {findings.train_rows:,} rows"


def name(entry: Entry, findings: Findings) -> str:
    """With its classifier, unless that is the leading one."""
    if entry.classifier == findings.classifier:
        return entry.method
    return entry.name if entry.classifier else f"{entry.method} (own classifier)"


def leading(leaderboard: Sequence[Entry], findings: Findings) -> list[Entry]:
    """The best method, those whose parameters were varied, and doing nothing."""
    best, *others = leaderboard
    shown = {each.method for each in findings.ranges or others[:3]} | {"none"}
    return [best, *(each for each in others if each.method in shown)]


def good_values(found: GoodRange) -> str:
    """Without the parameter's name."""
    if not found.matters:
        return "makes no difference"
    choices = list(found.words)
    if found.low is not None and found.high is not None:
        ends = dict.fromkeys(f"{end:.2g}" if end < 10 else f"{end:,.0f}" for end in (found.low, found.high))
        choices.insert(0, " to ".join(ends))
    return " or ".join(choices)


def parameters(entry: Entry, findings: Findings) -> str:
    own = [each for each in findings.ranges if each.method == entry.method]
    return "; ".join(f"{each.parameter} {good_values(each)}" for each in own)


def verdict(methods: Sequence[Entry], findings: Findings) -> str:
    behind = findings.behind[::-1]
    if len(methods) == 1:
        sentence = "There was no other method to compare it with."
    elif not behind:
        sentence = f"All {len(methods)} methods score alike, as far as these rows can tell."
    else:
        level = len(methods) - len(behind)
        sentence = f"Of {len(methods)} methods, {level} cannot be told from the best."
        if level == 1:
            sentence = f"Of {len(methods)} methods, {methods[0].method} is clearly the best."
        sentence += f" Clearly behind, from the last: {listed(behind, 3)}."
    if untried := len(findings.untried):
        sentence += f" The search ended before the turn of {untried} more {plural('method', untried)}."
    return sentence
