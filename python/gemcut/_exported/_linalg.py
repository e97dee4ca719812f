"""Lowers a module of torch-mlir's to linalg, as the text that Gemcut reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from torch_mlir import ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.passmanager import PassManager

from .._errors import BadInput

_TO_LINALG = "torch-backend-to-linalg-on-tensors-backend-pipeline"


@dataclass(frozen=True)
class Port:
    """An input or an output. Dynamic sizes get their schedules for the `hint`."""

    name: str
    unsigned_bits: int = 0
    hint: Sequence[int] = ()

    def attributes(self) -> Any:
        named = {"gemcut.name": ir.StringAttr.get(self.name)}
        # torch-mlir drops the sign.
        if self.unsigned_bits:
            named["gemcut.type"] = ir.StringAttr.get(f"u{self.unsigned_bits}")
        if self.hint:
            named["gemcut.hint"] = ir.DenseI64ArrayAttr.get(list(self.hint))
        return ir.DictAttr.get(named)


def new_context() -> Any:
    context = ir.Context()
    torch_dialect.register_dialect(context)
    return context


def _ops_in(module: Any) -> Iterator[Any]:
    for function in module.body.operations:
        yield from (op.operation for op in function.regions[0].blocks[0].operations)


def _describe(op: Any, reason: str) -> str:
    name = op.attributes["name"].value if op.name == "torch.operator" else op.name
    place = str(op.location).removeprefix("loc(").removesuffix(")").replace('"', "")
    return f"{place}: '{name.removeprefix('torch.')}' {reason}"


def _run(module: Any, pipeline: str) -> None:
    try:
        PassManager.parse(f"builtin.module({pipeline})").run(module.operation)
    except ir.MLIRError as error:
        # torch-mlir names only the first of the ops that it does not know.
        unknown = [
            _describe(op, "is unknown to torch-mlir")
            for op in _ops_in(module)
            if op.name == "torch.operator"
        ]
        first = [f"{x.location}: {x.message}" for x in error.error_diagnostics[:1]]
        raise BadInput("\n".join(unknown or first)[:4000]) from None


def lower(
    module: Any, pipeline: str, inputs: Sequence[Port], outputs: Sequence[Port]
) -> bytes:
    """`pipeline` leads to torch-mlir's backend contract."""
    with module.context:
        _run(module, pipeline)
        _run(module, _TO_LINALG)
        # Gemcut could not even parse these.
        if foreign := [
            _describe(op, "cannot be compiled")
            for op in _ops_in(module)
            if op.name.startswith(("tm_tensor.", "ml_program."))
        ]:
            raise BadInput("\n".join(foreign))
        (function,) = module.body.operations
        for name, ports in ("arg_attrs", inputs), ("res_attrs", outputs):
            if ports:
                function.attributes[name] = ir.ArrayAttr.get(
                    [port.attributes() for port in ports]
                )
        # The bytecode of a newer MLIR is unreadable to an older one.
        return bytes(module.operation.get_asm(binary=True, enable_debug_info=True))
