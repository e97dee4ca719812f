"""Imports a program of `torch.export`."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Graph
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._pytree import tree_flatten_with_path, tree_unflatten
from torch_mlir.extras import fx_importer
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from .._errors import BadInput
from ._linalg import Port, lower, new_context
from ._weights import Weights

aten = torch.ops.aten

_TO_BACKEND = (
    "torchdynamo-export-to-torch-backend-pipeline"
    "{backend-legal-ops=aten.flatten.using_ints}"
)


def _cumsum(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Any:
    """A masked sum, since torch-mlir gives a scan in a dialect of its own."""
    if x.dim() == 0:
        return NotImplemented
    rows = x.to(dtype or x.dtype).transpose(dim, -1).unsqueeze(-2)
    positions = torch.arange(x.size(dim), device=x.device)
    earlier = positions.unsqueeze(0) <= positions.unsqueeze(1)
    return torch.where(earlier, rows, rows.new_zeros(())).sum(-1).transpose(dim, -1)


def _decompositions() -> dict[Any, Any]:
    table = {**get_decomposition_table(), aten.cumsum.default: _cumsum}
    # For a channels-last image, this one would take the strides of its own result.
    table[aten.adaptive_avg_pool2d.default] = aten._adaptive_avg_pool2d.default
    return table


def _count_equal(left: Iterable[Any], right: Iterable[Any]) -> int:
    pairs = zip(left, right, strict=False)
    return len(list(takewhile(lambda x: statically_known_true(x[0] == x[1]), pairs)))


def _spell_out_views(graph: Graph) -> None:
    """Names the dimensions that each dynamic view joins.

    torch-mlir would guess them, and takes [?, ?, 32] to [?, 32] for [?, 1, 32].
    """
    for view in graph.find_nodes(op="call_function", target=aten.view.default):
        source = view.args[0]
        old, new = source.meta["val"].shape, view.meta["val"].shape
        if all(isinstance(size, int) for size in old):
            continue
        # One dimension at least stays between those that are alike.
        first = _count_equal(old[:-1], new[:-1])
        kept = _count_equal(old[:first:-1], new[:first:-1])
        last = len(old) - kept - 1
        if last > first == len(new) - kept - 1:
            view.target, view.args = aten.flatten.using_ints, (source, first, last)


def _port_of(name: str, example: object, is_input: bool) -> Port:
    if not isinstance(example, Tensor):
        raise BadInput(f"a plan has only tensors, and {name} is {example!r}")
    sizes: Any = example.shape
    hint = [size if isinstance(size, int) else size.node.hint for size in sizes]
    is_dynamic = not all(isinstance(size, int) for size in sizes)
    is_unsigned = not example.dtype.is_signed and example.dtype != torch.bool
    return Port(
        name, 8 * example.element_size() * is_unsigned, hint * (is_input and is_dynamic)
    )


def _output_names(program: ExportedProgram) -> list[str]:
    """The keys and fields that lead to each, or else its number."""
    spec = program.call_spec.out_spec
    paths, _ = tree_flatten_with_path(tree_unflatten(range(spec.num_leaves), spec))
    names = []
    for path, number in paths:
        steps = [
            getattr(x, "key", getattr(x, "name", getattr(x, "idx", x))) for x in path
        ]
        is_named = any(isinstance(step, str) for step in steps)
        names.append(".".join(map(str, steps)) if is_named else f"out{number}")
    return names


def _check(program: ExportedProgram) -> None:
    signature = program.graph_signature
    changed = [x for x in signature.output_specs if x.kind != OutputKind.USER_OUTPUT]
    if changed:
        targets = ", ".join(str(x.target) for x in changed)
        raise BadInput(f"the program changes {targets}; export a model in eval mode")


def _ports(program: ExportedProgram) -> tuple[Sequence[Port], Sequence[Port]]:
    nodes = program.graph.find_nodes(op="placeholder")
    inputs = [
        _port_of(node.name, node.meta["val"], is_input=True)
        for node, spec in zip(nodes, program.graph_signature.input_specs, strict=True)
        if spec.kind == InputKind.USER_INPUT
    ]
    results: Any = program.graph.output_node().args[0]
    outputs = [
        _port_of(name, getattr(node, "meta", {}).get("val", node), is_input=False)
        for name, node in zip(_output_names(program), results, strict=True)
    ]
    return inputs, outputs


def import_program(exported: ExportedProgram, weights_file: Path) -> bytes:
    """The text refers to `weights_file`, which this writes."""
    with warnings.catch_warnings():
        # PyTorch's own copy of the program uses a class that it has deprecated.
        warnings.simplefilter("ignore", FutureWarning)
        program = exported.run_decompositions(_decompositions())
    _check(program)
    inputs, outputs = _ports(program)
    _spell_out_views(program.graph)
    # torch-mlir looks for each buffer here, also for those that are not saved.
    program._state_dict = {**program.state_dict, **program.constants}
    weights = Weights(program.state_dict)
    importer = fx_importer.FxImporter(context=new_context(), hooks=weights)
    try:
        importer.import_frozen_program(program)
    except (NotImplementedError, ValueError) as error:
        raise BadInput(f"torch-mlir cannot import the program: {error}") from None
    weights.attach(importer.module, weights_file)
    return lower(importer.module, _TO_BACKEND, inputs, outputs)
