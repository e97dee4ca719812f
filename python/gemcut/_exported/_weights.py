"""Hands a program's tensors to torch-mlir, and leaves the large ones in a file.

As MLIR's text they would be hexadecimal, and be copied several times on their way.
"""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor
from torch_mlir import ir
from torch_mlir.extras import fx_importer

# torch-mlir may want to fold what is smaller, or holds integers.
_LEAST_BYTES_IN_FILE = 1 << 16
_TYPES_IN_FILE = torch.float16, torch.bfloat16, torch.float32, torch.float64


class Weights(fx_importer.FxImporterHooks):  # type: ignore[misc]
    """Names each tensor's resource, and spares it a detour through Python lists."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self._names = {id(tensor): name for name, tensor in tensors.items()}
        self._elements: dict[int, Any] = {}
        # By address, since safetensors refuses tensors that share memory.
        self._left_out: dict[int, tuple[str, Tensor]] = {}

    def _elements_of(self, name: str, literal: Tensor) -> Any:
        type = fx_importer.create_mlir_tensor_type(literal)
        packed = literal.detach().cpu().contiguous()
        if packed.nbytes < _LEAST_BYTES_IN_FILE or packed.dtype not in _TYPES_IN_FILE:
            return ir.DenseResourceElementsAttr.get_from_buffer(
                packed.view(-1).view(torch.uint8).numpy(),
                name,
                type,
                alignment=packed.element_size(),
            )
        if packed.untyped_storage().data_ptr() in self._left_out:
            packed = packed.clone()
        self._left_out[packed.untyped_storage().data_ptr()] = name, packed
        return ir.Attribute.parse(f"dense_resource<{ir.StringAttr.get(name)}> : {type}")

    def resolve_literal(self, importer: Any, literal: Any, *_: Any) -> Any:
        name = self._names.get(id(literal))
        if name is None or literal.numel() < 2 or literal.dtype == torch.bool:
            return None
        if id(literal) not in self._elements:
            self._elements[id(literal)] = self._elements_of(name, literal)
        return ir.Operation.create(
            "torch.vtensor.literal",
            [importer._cc.tensor_to_vtensor_type(literal)],
            attributes={"value": self._elements[id(literal)]},
        ).result

    def attach(self, module: Any, path: Path) -> None:
        """Writes those that were left out to `path`, which `module` then names."""
        if self._left_out:
            safetensors.torch.save_file(dict(self._left_out.values()), path)
            module.operation.attributes["gemcut.weights"] = ir.StringAttr.get(
                str(path), module.context
            )
