"""The migration of a format-1 model, which held scikit-learn's own objects and the mean of its folds.

Later versions of scikit-learn refuse those objects, so they are never built. Their stored fields are loaded
bare and made into arrays. Some of those fields have private names, but they are the names in the old files,
which no later version of scikit-learn can change.
"""

import json
from itertools import chain
from typing import Any

import numpy as np

from autoimb.features.encoder import Encoder
from autoimb.fitting.fold_model import FoldModel
from autoimb.model.model import Model
from autoimb.runs.migrations.format2 import plain_features
from autoimb.runs.self_test import waves
from autoimb.schema.categories import hashed
from autoimb.schema.schema import Schema
from autoimb.scorers.fitted import Gaussians, Kernel, Linear
from autoimb.scoring.decision import Decision

Node = dict[str, Any]

_FIELDS = {
    "LogisticRegression": ["coef_", "intercept_"],
    "SVC": ["support_vectors_", "_gamma", "dual_coef_", "intercept_"],
    "KNeighborsClassifier": ["n_neighbors", "weights", "_fit_X", "_y"],
    "DecisionTreeClassifier": ["tree_"],
    "HistGradientBoostingClassifier": ["_predictors", "_baseline_prediction"],
    "Forest": ["trees"],
    "Landmarks": ["rows", "gaussian", "rate", "coefficients"],
    "Gaussians": ["means", "whitening", "offset"],
}
"""By the class of each built-in classifier, the stored fields that it takes to predict."""
_BUILT_IN = {"kernel": "rbf", "effective_metric_": "euclidean", "is_categorical_": None, "_sparse": False}
"""A plugin may have used the same classes with other settings. Those stay as they are."""


class StandIn:
    """skops builds this in place of an old object, and it becomes the new one."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        new = _converted(state.pop("was"), state)
        self.__dict__.update(vars(new))
        self.__class__ = type(new)


STAND_INS = [f"{__name__}.StandIn"]


def migrate(about: dict[str, Any], content: dict[str, Any]) -> Model:
    schema = _schema(about["schema"])
    features = plain_features(schema.names)
    # Dates used to stand among the numbers.
    new_places = {output.name: place for place, output in enumerate(features.outputs)}
    places = np.array([new_places[name] for name in about["schema"]["numeric"]], int)

    members = []
    for old, scores in zip(chain(*content["members"]), content["probe"], strict=True):
        encoder = Encoder(matrix="dense", **old["encoder"] | {"columns": places[old["encoder"]["columns"]]})
        member = FoldModel(
            features=features, encoder=encoder, classifiers=old["classifiers"], signs=old["signs"]
        )
        if not np.allclose(member.matrix_scores(waves(encoder.width)), scores, atol=1e-6):
            raise ValueError("its scores have changed")
        members.append(member)

    # The members of one fold are averaged, so the old folds all become members of a single one.
    decision = Decision(
        calibration=np.repeat(content["decision"]["lines"], len(content["members"][0]), axis=0),
        thresholds=content["decision"]["thresholds"],
        weights=np.full(len(members), 1 / len(members)),
    )
    labels = [str(label) for label in about["classes"]]
    return Model(schema=schema, classes=about["classes"], labels=labels, folds=[members], decision=decision)


def with_stand_ins(node: Any, ours: bool = True) -> Any:
    """skops' tree with stand-ins for the classes that the built-in classifiers used.

    `ours` is false inside a plugin's object, which may need scikit-learn's objects as they were.
    """
    if isinstance(node, list):
        return [with_stand_ins(each, ours) for each in node]
    if not isinstance(node, dict):
        return node
    if ours and node.get("__class__") in ("Tree", "TreePredictor"):
        return node["content"]
    if node.get("__loader__") == "ObjectNode":
        ours = _is_ours(node, inside_ours=ours)
        if ours and node["__class__"] in _FIELDS:
            node = _stand_in(node)
    return {key: with_stand_ins(value, ours) for key, value in node.items()}


def _schema(old: dict[str, Any]) -> Schema:
    return Schema(
        numeric=[name for name in old["numeric"] if name not in old["dates"]],
        dates=list(old["dates"]),
        categorical=old["categorical"],
        texts=[],
        date_orders=list(old["dates"].values()),
        categories=list(map(hashed, old["categorical"], old["categories"])),
        columns=old["columns"],
        target=old["target"],
        named=old["named"],
        sep=None,
        decimal=old["decimal"],
    )


def _is_ours(node: Node, inside_ours: bool) -> bool:
    library = node["__module__"].partition(".")[0]
    if library == "autoimb":
        return True
    if not (inside_ours and library == "sklearn" and node["__class__"] in _FIELDS):
        return False
    fields = node["content"]["content"]
    settings = {name: json.loads(fields[name].get("content", "0")) for name in fields.keys() & _BUILT_IN}
    return settings.items() <= _BUILT_IN.items()


def _stand_in(node: Node) -> Node:
    kind = node["__class__"]
    state = node["content"]
    was = {
        "__loader__": "JsonNode",
        "__module__": "builtins",
        "__class__": "str",
        "content": json.dumps(kind),
    }
    state["content"] = {"was": was} | {name: state["content"][name] for name in _FIELDS[kind]}
    # skops lists the type of each key, and all are strings.
    state["key_types"]["content"] = state["key_types"]["content"][:1] * len(state["content"])
    return node | {"__module__": __name__, "__class__": "StandIn"}


def _converted(kind: str, old: dict[str, Any]) -> Any:
    from sklearn.neighbors import KNeighborsClassifier

    from autoimb.methods.trees import boosted, join_trees

    match kind:
        case "LogisticRegression":
            return Linear(old["coef_"][0], old["intercept_"].item())
        case "SVC":
            return Kernel(
                rows=old["support_vectors_"],
                gaussian=True,
                rate=old["_gamma"],
                coefficients=old["dual_coef_"][0],
                bias=old["intercept_"].item(),
            )
        case "KNeighborsClassifier":
            # Only scikit-learn picks the same rows among equally near ones.
            return KNeighborsClassifier(old["n_neighbors"], weights=old["weights"]).fit(
                old["_fit_X"], old["_y"]
            )
        case "Forest" | "DecisionTreeClassifier":
            return join_trees([_nodes(tree) for tree in old.get("trees") or [old["tree_"]]])
        case "HistGradientBoostingClassifier":
            return boosted([tree["nodes"] for (tree,) in old["_predictors"]], old["_baseline_prediction"])
        case "Landmarks":
            return Kernel(**old)
    return Gaussians(**old)


def _nodes(tree: dict[str, Any]) -> Any:
    nodes = tree["nodes"]
    positive_share = tree["values"][:, 0, -1]
    return nodes["feature"], nodes["threshold"], nodes["left_child"], nodes["right_child"], positive_share
