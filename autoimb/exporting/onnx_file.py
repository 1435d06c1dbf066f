"""A model as an ONNX file, tried in ONNX Runtime."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import EncodeError
from onnx import TensorProto, helper

from autoimb.arrays import slices
from autoimb.errors import InputError
from autoimb.exporting.onnx_graph import ML, Graph
from autoimb.exporting.onnx_scorers import ONNX_SCORERS
from autoimb.exporting.source import Source, Tried
from autoimb.schema.added import displaced_name

# The first with the operators that split a date and look up a double. ONNX Runtime has them from 1.17 on.
_OPSETS = {"": 20, ML: 4}
_IR_VERSION = 9
_OUTPUTS = ("probability", "prediction")
_ROWS_AT_ONCE = 500
"""A kernel holds a number for each pair of a row and a training row."""


def as_onnx(source: Source) -> Tried:
    columns = source.columns
    names = {name: displaced_name(name, columns) if name in _OUTPUTS else name for name in columns}
    try:
        content = _model(source, names).SerializeToString()
    except EncodeError as error:
        raise InputError("The model is over the 2 GB that an ONNX file holds; tune with --single.") from error

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    cells = source.cells()
    batches = [
        session.run(list(_OUTPUTS), {names[name]: own[rows, None] for name, own in cells.items()})
        for rows in slices(len(source.table), _ROWS_AT_ONCE)
    ]
    probabilities, predictions = map(np.concatenate, zip(*batches, strict=True))
    return Tried(
        content=content,
        check="in ONNX Runtime",
        probabilities=probabilities.reshape(len(predictions), -1),
        predictions=predictions.tolist(),
        inputs=list(names.values()),
    )


def _model(source: Source, names: dict[str, str]) -> onnx.ModelProto:
    graph = Graph(ONNX_SCORERS, names, source.gaps)
    answers = source.recorded(graph)
    width = answers.probabilities.width
    probability = graph.tensor(graph.guarded(answers.probabilities))
    if width == 1:
        probability = graph.node("Squeeze", probability, [1])
    labels = np.array(source.classes)
    index = graph.node("Squeeze", graph.integers(answers.class_index), [1])
    label_type = (
        TensorProto.STRING if labels.dtype.kind == "U" else helper.np_dtype_to_tensor_dtype(labels.dtype)
    )
    outputs = {
        "probability": (
            probability,
            _described("probability", TensorProto.DOUBLE, [width] if width > 1 else []),
        ),
        "prediction": (graph.node("Gather", labels, index), _described("prediction", label_type, [])),
    }
    inputs = [_input(source, column, name) for column, name in names.items()]
    model = helper.make_model(
        graph.finished(inputs, outputs),
        opset_imports=[helper.make_opsetid(domain, number) for domain, number in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="autoimb",
        producer_version=version("autoimb"),
    )
    helper.set_model_props(model, {"classes": json.dumps(source.classes)})
    return model


def _input(source: Source, column: str, name: str) -> onnx.ValueInfoProto:
    if not source.is_text(column):
        unit = source.unit(column)
        meaning = f"A number ({unit}), or NaN." if unit else "A number, or NaN."
        return _described(name, TensorProto.DOUBLE, [1], meaning)
    if column in source.model.schema.dates:
        return _described(name, TensorProto.STRING, [1], "A date such as 2024-01-31 13:45:00, or empty.")
    return _described(name, TensorProto.STRING, [1], "A category, or empty.")


def _described(name: str, kind: Any, row_shape: list[int], meaning: str = "") -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["rows", *row_shape], meaning)
