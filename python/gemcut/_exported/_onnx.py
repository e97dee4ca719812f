"""Imports an ONNX file."""

from typing import Any

import onnx
from google.protobuf.message import DecodeError
from torch_mlir.extras import onnx_importer

from .._errors import BadInput
from ._linalg import Port, lower, new_context

# torch-mlir lacks the earlier forms of several ops.
_OLDEST_OPSET = 17
# The sizes that schedules are chosen for: a batch, and any other dynamic axis.
_BATCH_HINT, _LENGTH_HINT = 8, 128


def _port_of(value: Any, is_input: bool) -> Port:
    tensor = value.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    sizes = [dimension.dim_value for dimension in tensor.shape.dim]
    hint = [
        size or (_LENGTH_HINT if i else _BATCH_HINT) for i, size in enumerate(sizes)
    ]
    return Port(
        value.name,
        8 * dtype.itemsize * (dtype.kind == "u"),
        hint if is_input and 0 in sizes else (),
    )


def _read(path: str) -> Any:
    try:
        model = onnx.load(path)
        onnx.checker.check_model(path)
        if any(
            x.domain == "" and x.version < _OLDEST_OPSET for x in model.opset_import
        ):
            model = onnx.version_converter.convert_version(model, _OLDEST_OPSET)
        return onnx.shape_inference.infer_shapes(model, data_prop=True)
    except (
        OSError,
        DecodeError,
        RuntimeError,
        ValueError,
        onnx.checker.ValidationError,
    ) as error:
        raise BadInput(f"cannot read {path} as ONNX: {error}") from None


def import_onnx(path: str) -> bytes:
    info = onnx_importer.ModelInfo(_read(path))
    module, graph = info.create_module(context=new_context()), info.main_graph
    try:
        onnx_importer.NodeImporter.define_function(graph, module.operation).import_all()
    except onnx_importer.OnnxImportError as error:
        raise BadInput(f"torch-mlir cannot import {path}: {error}") from None
    return lower(
        module,
        "torch-onnx-to-torch-backend-pipeline",
        [_port_of(x, is_input=True) for x in graph.input_map.values()],
        [_port_of(x, is_input=False) for x in graph.output_map.values()],
    )
