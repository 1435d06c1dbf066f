"""The engine that writes an ONNX graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from autoimb.arrays import Floats
from autoimb.exporting.engine import ISO_DATE, Curve, DateFields, Engine, Matrix
from autoimb.exporting.spellings import in_each_case

ML = "ai.onnx.ml"


class Graph(Engine):
    """A column of a `Matrix` is a tensor's name and a place in it. Equal nodes are made only once."""

    advice = "leave it out of --classifiers"

    def __init__(self, scorers: Mapping[type, Any], input_names: Mapping[str, str], gaps: Sequence[str]):
        self.scorers = scorers
        self._input_names = input_names
        self._gaps = gaps
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in input_names.values()):
            self._prefix += "_"
        self._names: dict[Any, list[str]] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._widths: dict[str, int] = {}
        self._zeros: list[str] = []

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a tensor's name, a `Matrix` or a constant."""
        return self.nodes(operator, *inputs, count=1, **attributes)[0]

    def nodes(self, operator: str, *inputs: Any, count: int, **attributes: Any) -> list[str]:
        """For an operator with so many outputs."""
        node = helper.make_node(operator, list(map(self.tensor, inputs)), [], **attributes)
        key = node.SerializeToString()
        if key not in self._names:
            self._names[key] = [f"{self._prefix}{len(self._names)}.{i}" for i in range(count)]
            node.output.extend(self._names[key])
            self._nodes.append(node)
        return self._names[key]

    def tensor(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, Matrix):
            return self._gathered(value)
        constant = numpy_helper.from_array(np.asarray(value))
        key = "constant", constant.SerializeToString()
        if key not in self._names:
            constant.name = f"{self._prefix}{len(self._names)}"
            self._names[key] = [constant.name]
            self._constants.append(constant)
        return self._names[key][0]

    def matrix(self, tensor: str, width: int) -> Matrix:
        self._widths[tensor] = width
        return Matrix(self, tuple((tensor, place) for place in range(width)))

    def integers(self, value: Any) -> str:
        return self.node("Cast", value, to=TensorProto.INT64)

    def doubles(self, value: Any) -> str:
        return self.node("Cast", value, to=TensorProto.DOUBLE)

    def row_sums(self, value: Any) -> str:
        return self.node("ReduceSum", value, [1])

    def finished(self, inputs: list[Any], outputs: Mapping[Any, Any]) -> onnx.GraphProto:
        """`outputs` has a tensor and its description by name. Nodes that lead to none of them are dropped."""
        nodes = [helper.make_node("Identity", [tensor], [name]) for name, (tensor, _) in outputs.items()]
        needed = {tensor for tensor, _ in outputs.values()}
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [constant for constant in self._constants if constant.name in needed]
        return helper.make_graph(
            nodes[::-1], "autoimb", inputs, [own for _, own in outputs.values()], constants
        )

    def guarded(self, x: Matrix) -> Matrix:
        """The same values, but only once the rows have passed all that was to be refused."""
        for zero in self._zeros:
            x = self.matrix(self.node("Add", x, zero), x.width)
        return x

    def numbers(self, names: Sequence[str]) -> Matrix:
        x = self.matrix(self._inputs(names), len(names))
        return x.apply("IsInf").choose(np.nan, x)

    def category(self, name: str, places: Mapping[str, int], otherwise: int) -> Matrix:
        return self.matrix(
            self._mapped(self._inputs([name]), list(places), list(places.values()), otherwise), 1
        )

    def dates(self, names: Sequence[str]) -> DateFields:
        width = len(names)
        texts = self._inputs(names)
        gaps = in_each_case(self._gaps)
        gap_or_zero = self.matrix(self._mapped(texts, gaps, [np.nan] * len(gaps), 0), width)
        is_date = self.node("RegexFullMatch", texts, pattern=ISO_DATE)
        is_read = self.node("Or", is_date, gap_or_zero.apply("IsNaN"))
        self.refuse(self.matrix(self.node("Not", is_read), width), "a date is not like 2024-01-31 13:45:00")

        texts = self.node("Where", is_date, texts, np.array("1970-01-01"))
        (texts,) = self._fields(texts, "Z", 1)
        texts, ahead = self._fields(texts, "+", 2)
        year, month, texts, behind = self._fields(texts, "-", 4)
        texts, after_t = self._fields(texts, "T", 2)
        day, after_space = self._fields(texts, " ", 2)
        clocks = self._fields(self.node("Concat", after_t, after_space, ahead, behind, axis=1), ":", 3)
        on_clocks = self.matrix(self.doubles(self.node("Concat", *clocks, axis=1)), 12 * width)
        seconds_per_unit = np.kron([3600, 60, 1], [1, 1, -1, 1])
        return DateFields(
            year=self.matrix(self.doubles(year), width) + gap_or_zero,
            month=self.matrix(self.doubles(month), width),
            day=self.matrix(self.doubles(day), width),
            seconds=on_clocks @ np.kron(seconds_per_unit[:, None], np.eye(width)),
        )

    def apply(self, operator: str, *arguments: Any) -> Matrix:
        if operator == "Floor":
            # Older versions of ONNX Runtime have it for single precision only.
            nearest = self.apply("Round", *arguments)
            return nearest - self.matrix(self.doubles(nearest > arguments[0]), nearest.width)
        inputs = [own if isinstance(own, Matrix) else np.asarray(own, float) for own in arguments]
        width = max(own.width if isinstance(own, Matrix) else own.size for own in inputs)
        return self.matrix(self.node(operator, *inputs), width)

    def product(self, x: Matrix, weights: Floats) -> Matrix:
        return self.matrix(self.node("MatMul", x, weights.astype(float)), weights.shape[1])

    def is_among(self, x: Matrix, values: Sequence[Floats]) -> Matrix:
        keys = np.unique(np.concatenate(values))
        return self.look_up(self.find(x, keys), [np.r_[False, np.isin(keys, own)] for own in values]) > 0

    def find(self, column: Matrix, keys: Floats) -> Matrix:
        # The operator wants at least one key, and no value is infinite.
        places = np.r_[1 : len(keys) + 1, 0]
        return self.matrix(self._mapped(column, np.r_[keys, np.inf], places, 0), column.width)

    def look_up(self, places: Matrix, tables: Sequence[Floats]) -> Matrix:
        if not tables:
            return places
        starts = np.cumsum([0, *map(len, tables[:-1])], dtype=np.int64)
        flat = self.node("Add", self.integers(places), starts)
        return self.matrix(self.node("Gather", np.concatenate(tables).astype(float), flat), places.width)

    def curves(self, x: Matrix, curves: Sequence[Curve]) -> Matrix:
        if not curves:
            return x
        n_steps = max(len(curve.knots) for curve in curves).bit_length()
        size = 2**n_steps

        def flat(field: str) -> Floats:
            rows = [getattr(curve, field) for curve in curves]
            return np.concatenate([np.pad(row, (0, size - len(row)), constant_values=np.inf) for row in rows])

        # A binary search in all curves at once.
        piece: Any = size * np.arange(len(curves), dtype=np.int64)
        knots = flat("knots")
        for step in 2 ** np.arange(n_steps, dtype=np.int64)[::-1]:
            knot = self.node("Gather", knots, self.node("Add", piece, step - 1))
            is_past = self.integers(self.node("GreaterOrEqual", x, knot))
            piece = self.node("Add", piece, self.node("Mul", is_past, step))
        anchor, slope, height = (
            self.matrix(self.node("Gather", flat(field), piece), x.width)
            for field in ("anchors", "slopes", "heights")
        )
        return x.apply("IsNaN").choose([curve.gap for curve in curves], (x - anchor) * slope + height)

    def refuse(self, wrong: Matrix, reason: str) -> None:
        """ONNX has no assertion. An index out of bounds is an error, which names the node."""
        zero = self.node("Gather", np.zeros(1), self.row_sums(self.integers(wrong)), name=reason)
        self._zeros.append(zero)

    def _inputs(self, names: Sequence[str]) -> str:
        return self._side_by_side([self._input_names[name] for name in names])

    def _side_by_side(self, tensors: list[str]) -> str:
        return tensors[0] if len(tensors) == 1 else self.node("Concat", *tensors, axis=1)

    def _gathered(self, x: Matrix) -> str:
        tensors = list(dict.fromkeys(tensor for tensor, _ in x.columns))
        *starts, width = np.cumsum([0, *(self._widths[tensor] for tensor in tensors)])
        start_of = dict(zip(tensors, starts, strict=True))
        places = np.array([start_of[tensor] + place for tensor, place in x.columns], np.int64)
        joined = self._side_by_side(tensors)
        return (
            joined
            if np.array_equal(places, np.arange(width))
            else self.node("Gather", joined, places, axis=1)
        )

    def _mapped(self, x: Any, keys: Any, values: Any, otherwise: float) -> str:
        """`keys` is a list of texts or an array of numbers."""
        named = {"keys_strings": keys} if isinstance(keys, list) else {"keys_tensor": as_tensor(keys)}
        tables = {"values_tensor": as_tensor(values), "default_tensor": as_tensor([otherwise])}
        return self.node("LabelEncoder", x, domain=ML, **named, **tables)

    def _fields(self, texts: str, separator: str, count: int) -> list[str]:
        """The first pieces of each text. Those that it lacks are 0."""
        padded = self.node("StringConcat", texts, np.array(f"{separator}0" * count))
        pieces, _ = self.nodes("StringSplit", padded, count=2, delimiter=separator, maxsplit=count)
        return [self.node("Gather", pieces, np.int64(place), axis=2) for place in range(count)]


def as_tensor(numbers: Any) -> TensorProto:
    """For an attribute, where a list would be cut to single precision."""
    return numpy_helper.from_array(np.asarray(numbers, float))
