"""The migration of a format-1 model, which held scikit-learn's own objects and the mean of its folds.

Later versions of scikit-learn refuse those objects, so they are loaded as bare fields and made into arrays.
"""

import io
import json
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from zipfile import ZipFile

import numpy as np

from autoimb.features.encoder import Encoder
from autoimb.features.features import Features
from autoimb.methods.stored import Gaussians, Kernel, Linear
from autoimb.model.model import Model
from autoimb.schema.schema import Schema, hashed
from autoimb.scoring.decision import Decision
from autoimb.search.fitting import FoldModel

_FIELDS = {
    "LogisticRegression": "coef_ intercept_",
    "SVC": "support_vectors_ _gamma dual_coef_ intercept_",
    "KNeighborsClassifier": "n_neighbors weights _fit_X _y",
    "DecisionTreeClassifier": "tree_",
    "HistGradientBoostingClassifier": "_predictors _baseline_prediction",
    "Forest": "trees",
    "Landmarks": "rows gaussian rate coefficients",
    "Gaussians": "means whitening offset",
}
_BUILT_IN = {"kernel": "rbf", "effective_metric_": "euclidean", "is_categorical_": None, "_sparse": False}
"""A plugin may have used the same classes with other settings. Those stay as they are."""


class StandIn:
    """skops builds this in place of an old object, and it becomes the new one."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        new = _converted(state.pop("was"), SimpleNamespace(**state))
        self.__dict__.update(vars(new))
        self.__class__ = type(new)


STAND_INS = [f"{__name__}.StandIn"]


def rewritten(file: Path) -> bytes:
    """The archive with stand-ins for the classes that the built-in classifiers used."""
    with ZipFile(file) as old, ZipFile(data := io.BytesIO(), "w") as new:
        for name in old.namelist():
            entry = old.read(name)
            new.writestr(name, json.dumps(_swapped(json.loads(entry))) if name == "schema.json" else entry)
    return data.getvalue()


def migrate(about: dict[str, Any], content: dict[str, Any]) -> Model:
    old = about["schema"]
    numeric, dates = [name for name in old["numeric"] if name not in old["dates"]], list(old["dates"])
    categories = list(map(hashed, old["categorical"], old["categories"]))
    rest = {name: old[name] for name in ("categorical", "columns", "target", "named", "decimal")}
    orders = list(old["dates"].values())
    schema = Schema(numeric, dates, texts=[], date_orders=orders, categories=categories, sep=None, **rest)
    place = {name: i for i, name in enumerate(numeric + dates)}
    places, members = np.array([place[name] for name in old["numeric"]], int), []
    plain = Features()
    for part, probe in zip(chain(*content["members"]), content["probe"], strict=True):
        encoder = Encoder("dense", **part["encoder"] | {"columns": places[part["encoder"]["columns"]]})
        members.append(FoldModel(plain, encoder, part["classifiers"], part["signs"]))
        X = np.sin(np.arange(8 * encoder.width) * 1.7).reshape(8, -1)
        if not np.allclose(members[-1].matrix_scores(X), probe, atol=1e-6):
            raise ValueError("its scores have changed")
    # The members of one fold are averaged, so the old folds all become members of a single one.
    calibration = np.repeat(content["decision"]["lines"], len(content["members"][0]), axis=0)
    decision = Decision(
        calibration, content["decision"]["thresholds"], np.full(len(members), 1 / len(members))
    )
    return Model(schema, about["classes"], list(map(str, about["classes"])), [members], decision)


def _swapped(node: Any, ours: bool = True) -> Any:
    """`ours` is false inside a plugin's object, which may need scikit-learn's objects as they were."""
    if not isinstance(node, dict):
        return [_swapped(each, ours) for each in node] if isinstance(node, list) else node
    if ours and node.get("__class__") in ("Tree", "TreePredictor"):
        return node["content"]
    if node.get("__loader__") == "ObjectNode":
        kind, home, state = node["__class__"], node["__module__"].partition(".")[0], node.get("content", {})
        ours = home == "autoimb" or (ours and home == "sklearn" and kind in _FIELDS)
        fields = state["content"] if ours else {}
        settings = {name: json.loads(fields[name].get("content", "0")) for name in fields.keys() & _BUILT_IN}
        ours &= settings.items() <= _BUILT_IN.items()
        if ours and kind in _FIELDS:
            was = {"__loader__": "JsonNode", "__module__": "builtins", "__class__": "str"}
            was["content"] = json.dumps(kind)
            state["content"] = {"was": was} | {name: fields[name] for name in _FIELDS[kind].split()}
            state["key_types"]["content"] = state["key_types"]["content"][:1] * len(state["content"])
            node |= {"__module__": __name__, "__class__": "StandIn"}
    return {key: _swapped(value, ours) for key, value in node.items()}


def _converted(kind: str, old: Any) -> Any:
    from sklearn.neighbors import KNeighborsClassifier

    from autoimb.methods.trees import boosted, join_trees

    match kind:
        case "LogisticRegression":
            return Linear(old.coef_[0], old.intercept_.item())
        case "SVC":
            return Kernel(old.support_vectors_, True, old._gamma, old.dual_coef_[0], old.intercept_.item())
        case "KNeighborsClassifier":
            # Only scikit-learn picks the same rows among equally near ones.
            return KNeighborsClassifier(old.n_neighbors, weights=old.weights).fit(old._fit_X, old._y)
        case "Forest" | "DecisionTreeClassifier":
            fields = ("feature", "threshold", "left_child", "right_child")
            trees = old.trees if kind == "Forest" else [old.tree_]
            return join_trees([(*(t["nodes"][f] for f in fields), t["values"][:, 0, -1]) for t in trees])
        case "HistGradientBoostingClassifier":
            return boosted([tree["nodes"] for (tree,) in old._predictors], old._baseline_prediction)
    return {"Landmarks": Kernel, "Gaussians": Gaussians}[kind](**vars(old))
