"""Takes the fused ops that `scaled_dot_product_attention` and its gradient become."""

import operator
from dataclasses import replace
from typing import cast

import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_symbols

from .._errors import BadInput
from .._scores import Scores, attention_function
from .._sizes import Size, spelled
from .._types import TensorType
from ._calls import Call, Product, Slot, alignment_in, slot_of
from ._heads import unrepeated
from ._nodes import arguments_of, aten, example_of, type_of

_FLASH = (
    aten._scaled_dot_product_flash_attention.default,
    aten._scaled_dot_product_flash_attention_backward.default,
)
ATTENTION = (
    *_FLASH,
    aten._scaled_dot_product_flash_attention_for_cpu.default,
    aten._scaled_dot_product_flash_attention_for_cpu_backward.default,
    aten._scaled_dot_product_efficient_attention.default,
    aten._scaled_dot_product_efficient_attention_backward.default,
    aten._scaled_dot_product_cudnn_attention.default,
    aten._scaled_dot_product_cudnn_attention_backward.default,
)
_INPUTS = {
    "query": "q",
    "key": "k",
    "value": "v",
    "out": "o",
    "logsumexp": "lse",
    "grad_out": "do",
    "grad_out_": "do",
    "attn_mask": "bias",
    "attn_bias": "bias",
}


def _by_query(lse: TensorType, queries: Size) -> TensorType:
    """Some ops pad the queries, or add a dimension."""
    return replace(lse, shape=(*lse.shape[:2], queries), strides=lse.strides[:3])


def finite_log_sum_exp(lse: Tensor) -> Tensor:
    return lse.masked_fill(lse == -torch.inf, 0)


def guard_gradient(graph: Graph, node: Node) -> None:
    """For an op that PyTorch runs. Its gradient of a row with no key would be NaN."""
    lse = arguments_of(node).get("logsumexp")
    if lse is not None:
        with graph.inserting_before(node):
            finite = graph.call_function(finite_log_sum_exp, (lse,))
        finite.meta["val"] = example_of(lse)
        node.replace_input_with(lse, finite)


def call_for_attention(node: Node) -> Call:
    """Raises BadInput for an op that Gemcut does not take."""
    arguments = arguments_of(node)
    if arguments["dropout_p"] != 0 or arguments.get("return_debug_mask"):
        raise BadInput("Gemcut's attention has no dropout")
    if isinstance(arguments["scale"], Node):
        raise BadInput("its scale depends on the data")
    if any(user.target is not operator.getitem for user in node.users):
        raise BadInput("its results are used as a tuple")
    sources = {_INPUTS[n]: x for n, x in arguments.items() if n in _INPUTS and x}
    shared = {name: unrepeated(sources[name]) for name in "kv"}
    if (
        "do" not in sources
        and len({str(example_of(x).size(1)) for x in shared.values()}) == 1
    ):
        sources |= shared
    device = example_of(sources["q"]).device
    inputs = {name: type_of(x, device) for name, x in sources.items()}
    batch, heads, queries, size = inputs["q"].shape

    is_backward = "do" in inputs
    names = ("dq", "dk", "dv") if is_backward else ("o", "lse")
    written: dict[str, Node] = {}
    unwritten: list[Node] = []
    for item in node.users:
        index, example = cast(int, item.args[1]), example_of(item)
        if index < len(names) and names[index] in written:
            raise BadInput("a result is taken twice")
        if index < len(names) and example is not None and str(example.numel()) != "0":
            written[names[index]] = item
        elif is_backward and example is not None:
            raise BadInput("Gemcut's attention gives no gradient of a bias")
        elif free_symbols(example):
            raise BadInput("a result that Gemcut does not compute has a symbolic size")
        else:
            unwritten.append(item)
    outputs = {name: type_of(item, device) for name, item in written.items()}
    for types in (inputs, outputs):
        if "lse" in types:
            types["lse"] = _by_query(types["lse"], queries)

    corner = "bottom_right" if node.target in _FLASH else "top_left"
    scores = Scores(
        arguments["scale"], causal=corner if arguments["is_causal"] else None
    )
    slots = {name: slot_of(source) for name, source in sources.items()}
    offsets = {name: slot.known_offset for name, slot in slots.items()}
    alignment = alignment_in(list(slots.values()))
    keys = inputs["k"].shape[2]
    text = (
        f"attention {'bwd' if is_backward else 'fwd'} batch={spelled(batch)} "
        f"heads={heads} seq={spelled(queries)}x{spelled(keys)} dim={size}"
    )
    return Call(
        [Product([node], text)],
        device,
        attention_function(inputs, outputs, scores, alignment, offsets),
        list(slots.values()),
        [Slot(item, 0) for item in written.values()],
        unwritten,
        growing=(keys,) if keys != queries else (),
    )
