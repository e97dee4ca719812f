"""Sees through the views and copies with which models split and repeat their heads."""

from typing import Any

from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_symbols

from ._copies import laid_out
from ._nodes import RESHAPES, TRANSPOSES, aten, example_of, type_of


def split_heads_at_once(graph: Graph, operand: Node) -> None:
    """Restates a chain of views as one split of dimensions and one permute.

    `MultiheadAttention` joins the batch and the heads on its way, which a slice of its
    projection could not follow without a copy.
    """
    whole, steps = operand, 0
    while whole.target in RESHAPES or whole.target in TRANSPOSES:
        whole, steps = whole.all_input_nodes[0], steps + 1
    source, heads = example_of(whole), example_of(operand)
    if steps < 3 or heads.dim() != 4 or free_symbols((source, heads)):
        return
    if not source.is_contiguous():
        return
    order = heads.dim_order()
    shape = [heads.size(i) for i in order]
    with graph.inserting_after(operand), source.fake_mode:
        split = graph.call_function(aten.view.default, (whole, shape))
        split.meta["val"] = source.view(shape)
    with graph.inserting_after(split):
        back = sorted(range(len(order)), key=order.__getitem__)
        permuted = graph.call_function(aten.permute.default, (split, back))
        permuted.meta["val"] = heads
    operand.replace_all_uses_with(permuted)


def order_of_next_copy(result: Node) -> Any:
    """If the result is permuted and then copied, the order that makes that needless."""
    for user in result.users:
        if user.target is aten.permute.default:
            for copy in user.users:
                if (
                    copy.target is aten.clone.default
                    and example_of(copy).is_contiguous()
                ):
                    return user.args[1]
    return None


def unrepeated(heads: Node) -> Node:
    """The keys or values before each head was repeated for a group of queries."""
    copy = heads.all_input_nodes[0] if heads.target in RESHAPES else heads
    if copy.target not in (aten.clone.default, laid_out):
        return heads
    spread = copy.all_input_nodes[0]
    while spread.target is aten.alias.default:
        spread = spread.all_input_nodes[0]
    if spread.target is not aten.expand.default:
        return heads
    widened = spread.all_input_nodes[0]
    if widened.target is not aten.unsqueeze.default:
        return heads
    source, device = widened.all_input_nodes[0], example_of(heads).device
    before, between, after = (type_of(x, device) for x in (source, spread, heads))
    is_repeat = (
        len(between.shape) == 5
        and between.strides[2] == 0
        and before.shape == between.shape[:2] + between.shape[3:]
        and (after.shape[0], *after.shape[2:]) == (before.shape[0], *before.shape[2:])
        and before.strides[3] == 1
    )
    return source if is_repeat else heads
