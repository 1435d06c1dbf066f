"""Converters for the classifiers that only ONNX can hold."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.exporting.engine import Matrix
from autoimb.exporting.onnx_graph import ML, Graph, as_tensor
from autoimb.exporting.scorers import SCORERS, Job
from autoimb.plugin.calls import VOTE_MARGIN
from autoimb.scorers.fitted import Gaussians, Kernel, Neighbours, Stumps, Trees

_PRODUCT_ERROR = 1e-12
"""A generous bound on the rounding of a squared distance that is worked out by products, over its terms."""


def _trees(graph: Graph, jobs: Sequence[Job]) -> Matrix:
    """All trees are one operator, with a target for each classifier."""
    matrices = {job.encoded: job.encoded.dense for job in jobs}
    starts = dict(zip(matrices, np.cumsum([0, *(own.width for own in matrices.values())]), strict=False))
    listed = [_tree_lists(job.scorer, starts[job.encoded], target) for target, job in enumerate(jobs)]
    first_trees = np.cumsum([0, *(len(job.scorer.roots) for job in jobs)])
    for own, first in zip(listed, first_trees, strict=False):
        own["nodes_treeids"] += first
        own["target_treeids"] += first
    attributes: dict[str, Any] = {}
    for name in listed[0]:
        values = np.concatenate([own[name] for own in listed])
        attributes[name] = as_tensor(values) if name.endswith("_as_tensor") else values.tolist()

    x = graph.stack(matrices.values())
    sums = graph.node("TreeEnsembleRegressor", x, domain=ML, n_targets=len(jobs), **attributes)
    totals = graph.matrix(graph.doubles(sums), len(jobs))
    forests = [place for place, job in enumerate(jobs) if job.scorer.bias is None]
    boosted = [place for place, job in enumerate(jobs) if job.scorer.bias is not None]
    votes = totals.take(forests) / [len(jobs[place].scorer.roots) for place in forests]
    biased = totals.take(boosted) + [jobs[place].scorer.bias for place in boosted]
    return graph.stack([_log_odds(votes), biased]).take(np.argsort(forests + boosted))


def _tree_lists(trees: Trees, first_column: int, target: int) -> dict[str, Any]:
    """The operator's attributes. Its nodes are numbered within each tree."""
    nodes = np.arange(len(trees.values))
    tree = np.repeat(np.arange(len(trees.roots)), np.diff(trees.roots, append=len(nodes)))
    root = trees.roots[tree]
    is_leaf = trees.children[:, 0] == nodes
    thresholds = trees.thresholds.astype(float)
    if trees.bias is None:
        thresholds = _before_rounding(thresholds)
    return {
        "nodes_treeids": tree,
        "nodes_nodeids": nodes - root,
        "nodes_modes": np.where(is_leaf, b"LEAF", b"BRANCH_LEQ"),
        "nodes_featureids": np.where(is_leaf, 0, trees.columns.astype(int) + first_column),
        "nodes_values_as_tensor": np.where(is_leaf, 0, thresholds),
        "nodes_truenodeids": np.where(is_leaf, 0, trees.children[:, 0] - root),
        "nodes_falsenodeids": np.where(is_leaf, 0, trees.children[:, 1] - root),
        "target_treeids": tree[is_leaf],
        "target_nodeids": (nodes - root)[is_leaf],
        "target_ids": np.full(is_leaf.sum(), target),
        "target_weights_as_tensor": trees.values[is_leaf],
    }


def _before_rounding(thresholds: Floats) -> Floats:
    """A forest compares in single precision. These are the largest doubles that round to at most its own."""
    nearest = thresholds.astype(np.float32)
    below = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))


def _stumps(graph: Graph, jobs: Sequence[Job]) -> Matrix:
    def as_trees(stumps: Stumps) -> Trees:
        roots = 3 * np.arange(len(stumps.steps))
        return Trees(
            roots=roots,
            columns=stumps.columns.repeat(3),
            thresholds=stumps.thresholds.repeat(3),
            children=(roots[:, None, None] + np.array([[1, 2], [1, 1], [2, 2]])).reshape(-1, 2),
            values=np.outer(stumps.steps, [0, 0, 1]).ravel(),
            bias=stumps.bias,
        )

    return _trees(graph, [replace(job, scorer=as_trees(job.scorer)) for job in jobs])


def _kernel(graph: Graph, kernel: Kernel, x: Matrix) -> Matrix:
    distances = _squared_distances(graph, x, kernel.rows)
    if not kernel.gaussian:
        distances = graph.node("Sqrt", graph.node("Abs", distances))
    bumps = graph.node("Exp", graph.node("Mul", distances, -float(kernel.rate)))
    return (
        graph.matrix(graph.node("MatMul", bumps, kernel.coefficients.astype(float)[:, None]), 1) + kernel.bias
    )


def _squared_distances(graph: Graph, x: Matrix, rows: Floats) -> str:
    rows = rows.astype(float)
    without_x = graph.node("Gemm", x, rows, np.vecdot(rows, rows), alpha=-2.0, transB=1)
    return graph.node("Add", without_x, graph.row_sums(x * x))


def _neighbours(graph: Graph, model: Neighbours, x: Matrix) -> Matrix:
    k = min(model.k, len(model.rows))
    rows = model.rows.astype(float)
    candidates = _candidates(graph, x, rows, k)
    exact = _distances(graph, x, rows, candidates)
    distances, order = graph.nodes("TopK", exact, [k], count=2, largest=0)
    near = graph.node("GatherElements", candidates, order, axis=1)

    copies = graph.matrix(graph.node("Gather", model.counts.sum(axis=1), near), k)
    minority = graph.matrix(graph.node("Gather", model.counts[:, 1], near), k)
    nearer_copies = graph.matrix(graph.node("CumSum", copies, np.int64(1), exclusive=1), k)
    weight = graph.matrix(graph.doubles(nearer_copies < model.k), k)
    if model.by_distance:
        weight = weight / (graph.matrix(distances, k) + 1e-12)
    return _log_odds((weight * minority).sums([k]) / (weight * copies).sums([k]))


def _candidates(graph: Graph, x: Matrix, rows: Floats, k: int) -> str:
    """All rows that may be among the nearest or tie with them, in order: the earlier row wins a tie."""
    rough = _squared_distances(graph, x, rows)
    least, _ = graph.nodes("TopK", rough, [k], count=2, largest=0)
    error = ((x * x).sums([x.width]) + np.vecdot(rows, rows).max()) * _PRODUCT_ERROR
    is_close = graph.node("LessOrEqual", rough, graph.matrix(least, k).take([k - 1]) + error)
    count = graph.node("ReduceMax", graph.row_sums(graph.integers(is_close)), [0], keepdims=0)
    _, close = graph.nodes("TopK", rough, count, count=2, largest=0)
    return graph.nodes("TopK", close, count, count=2, largest=0)[0]


def _distances(graph: Graph, x: Matrix, rows: Floats, candidates: str) -> str:
    """Among rows that are equally far, rounding picks the neighbours. So the sums follow NumPy's order."""
    differences = graph.node("Sub", graph.node("Gather", rows, candidates), graph.node("Unsqueeze", x, [1]))
    squares = graph.node("Mul", differences, differences)
    lanes = []
    for lane in _lanes(x.width):
        running = graph.node("CumSum", graph.node("Gather", squares, lane, axis=2), np.int64(2))
        lanes.append(graph.node("Gather", running, np.int64(-1), axis=2))
    return graph.node("Sqrt", graph.node("Add", *lanes) if len(lanes) > 1 else lanes[0])


def _lanes(width: int) -> list[Ints]:
    """On x86, `np.einsum` sums the even and the odd columns apart, and each full block of eight backwards."""
    in_blocks = width - width % 8
    order = np.r_[np.arange(in_blocks).reshape(-1, 8)[:, ::-1].ravel(), in_blocks:width].astype(np.int64)
    return [order[order % 2 == parity] for parity in range(min(2, width))]


def _gaussians(graph: Graph, model: Gaussians, x: Matrix) -> Matrix:
    distances = []
    for mean, whitening in zip(model.means, model.whitening, strict=True):
        whitened = (x - mean) @ whitening if whitening.ndim == 2 else (x - mean) * whitening
        distances.append((whitened * whitened).sums([whitened.width]))
    z = (distances[0] - distances[1]) / 2 + model.offset
    # ONNX Runtime has Asinh for single precision only.
    return (z.apply("Abs") + (z * z + 1).apply("Sqrt")).apply("Log") * z.apply("Sign")


def _log_odds(share: Matrix) -> Matrix:
    if not share.width:
        return share
    return ((share + VOTE_MARGIN) / (1 + VOTE_MARGIN - share)).apply("Log")


def _one_by_one(convert: Callable[[Graph, Any, Matrix], Matrix]) -> Callable[..., Matrix]:
    return lambda graph, jobs: graph.stack(convert(graph, job.scorer, job.encoded.dense) for job in jobs)


ONNX_SCORERS: dict[type, Callable[..., Matrix]] = SCORERS | {
    Trees: _trees,
    Stumps: _stumps,
    Kernel: _one_by_one(_kernel),
    Neighbours: _one_by_one(_neighbours),
    Gaussians: _one_by_one(_gaussians),
}
