"""How run.json and result.json of each earlier format become those of the next."""

import re
from typing import Any


def migrate(stored: dict[str, Any], found: int, *, finished: bool) -> None:
    """Brings run.json, or if `finished` result.json, from the format `found` to today's."""
    for step in _STEPS[found - 1 :]:
        step(stored, finished)


def migrated_trial(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 did not say what computed a trial, so its trials are all scored again before they compete."""
    return {"code": "", "culprit": None} | stored


def _from_format_1(stored: dict[str, Any], finished: bool) -> None:
    stored |= {"charted": [], "data": stored["data"] | {"text": []}}
    if finished:
        stored |= {"unseen": {}, "without_resampling": None, "failures": []}
        stored["beats_chance"] = stored["estimate"]["roc_auc"]["low"] > 0.5


def _from_format_2(stored: dict[str, Any], finished: bool) -> None:
    if finished:
        kinds = {"numeric": "number", "categorical": "category", "text": "text"}
        stored["uses"] = {name: use for kind, use in kinds.items() for name in stored["data"][kind]}
        if blend := stored["blend"]:
            blend["weights"] = [1 / len(blend["members"])] * len(blend["members"])


def _from_format_3(stored: dict[str, Any], finished: bool) -> None:
    data = stored["data"]
    options = stored["options"]
    labels = [[text] for text in data["class_counts"]]
    # Labels that --positive merged were kept only as the names of the two classes.
    if len(labels) == 2:
        (negative,), (positive,) = labels
        labels[0] = [] if negative in ("other", f"not {positive}") else [negative]
        labels[1] = list(dict.fromkeys([positive, *positive.split(" or ")]))
    measures = [name for name in options.get("numeric") or [] if name in data["numeric"]]
    data |= {"labels": labels, "measures": measures, "weight": None, "miss_cost": None}
    if options:
        # What was guessed then, and might be guessed otherwise now.
        options |= {"target": options.get("target") or data["target"], "code_page": "cp1252"}
    stored |= {"refit": None, "settings": stored["settings"] | {"alarm_cost": None}}
    if finished:
        stored |= {"threshold_metric": None, "diagnostics": stored["diagnostics"] | {"effects": []}}


def _with_options_added_before_format_5(options: dict[str, Any]) -> dict[str, Any]:
    """All at the last step, since releases saved an older run's result in their own format without them."""
    repeatable: dict[str, Any] = {name: [] for name in ("categorical", "numeric", "text", "missing")}
    single = dict.fromkeys(["sheet", "weight", "miss_cost", "alarm_cost", "code_page"])
    return repeatable | single | options


def _from_format_4(stored: dict[str, Any], finished: bool) -> None:
    data = stored["data"]
    # The group's columns were kept only as one phrase, and a name may hold an "and" of its own.
    names = sorted([*data["dropped"], *data["numeric"], *data["categorical"]], key=len, reverse=True)
    one_name = "|".join([*map(re.escape, names), ".+?"])
    data["groups"] = re.findall(f"({one_name})(?: and |$)", data["group"]) if data["group"] else []
    data |= {"increasing": [], "decreasing": [], "joins": []}
    if stored["options"]:
        stored["options"] = _with_options_added_before_format_5(stored["options"])
        stored["options"] |= {"no_order": False, "label_delay": None, "features": [], "no_features": []}
        stored["options"] |= {"audit": []}
        stored["options"] |= {"entity": [], "no_history": True, "increasing": [], "decreasing": []}
        stored["options"] |= {"query": None, "join": []}
    stored["settings"] |= {"features": [], "no_features": []}
    ours = {"provider": "autoimb", "version": stored["versions"]["autoimb"]}
    stored["blocks"] = dict.fromkeys(["numbers", "dates", "ratios", "codes", "words", "categories"], ours)
    if stored["refit"]:
        stored["refit"] |= {"cautious": [], "searched_share": 0.0, "searched_auc": 0.5}
    if not finished:
        return
    kind = "grouped" if data["group"] else "random"
    rows = "more rows like the table's"
    if data["order_by"]:
        kind = "forward"
        rows = "later rows"
    if data["group"]:
        rows += f", of a {data['group']!r} never seen"
    stored |= {"cautious": {}, "history": None, "giveaways": [], "without_giveaways": {}}
    stored |= {"constraint_cost": {}, "card": None}
    stored["validation"] = {
        "kind": kind,
        "scope": f"The estimate is for {rows}; `autoimb rebuild` checks whether that suits the table.",
        "no_order": False,
        "order_given": bool(data["order_by"]),
        "unit": None,
        "ahead": None,
        "label_delay": None,
        "label_delay_given": False,
        "train_rows": [],
        "ages": [],
    }


_STEPS = (_from_format_1, _from_format_2, _from_format_3, _from_format_4)
