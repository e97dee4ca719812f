"""Turns concatenations that each extend the one before into views of one buffer.

A dense block concatenates [a, b], then [a, b, c], and so on. Copying each piece once
makes its traffic linear in its depth, and spares Triton a kernel of many inputs.
"""

from typing import cast

from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_symbols

from ._copies import laid_out
from ._nodes import aten, example_of, readers_of


def _pieces_of(cat: Node) -> list[Node]:
    return list(cast(list[Node], cat.args[0]))


def _dimension_of(cat: Node) -> int:
    dimension = cast(int, cat.args[1]) if len(cat.args) > 1 else 0
    return dimension % int(example_of(cat).dim())


def _is_plain(cat: Node) -> bool:
    """Whether its sizes are numbers, and no piece is empty or converted."""
    whole = example_of(cat)
    return not free_symbols(whole) and all(
        piece.dtype == whole.dtype and piece.numel() > 0
        for piece in map(example_of, _pieces_of(cat))
    )


def _extends(cat: Node, earlier: Node) -> bool:
    """Inductor writes in place only once nothing is left to read the earlier one."""
    known = _pieces_of(earlier)
    return (
        _dimension_of(cat) == _dimension_of(earlier)
        and _pieces_of(cat)[: len(known)] == known
        and all(reader < cat for reader in readers_of(earlier))
    )


class GrowingBuffer:
    """Holds the `longest` concatenation of a chain, and is filled piece by piece."""

    def __init__(self, longest: Node) -> None:
        self._shape = list(example_of(longest).shape)
        self._whole: Node | None = None
        self._pieces = self._length = 0

    def _allocate(self, graph: Graph, like: Tensor) -> Node:
        example = laid_out(like.new_empty(self._shape), like.dim_order())
        node = graph.call_function(
            aten.empty_strided.default,
            (self._shape, list(example.stride())),
            {"dtype": like.dtype, "device": like.device},
        )
        node.meta["val"] = example
        return node

    def take(self, graph: Graph, cat: Node) -> Tensor:
        """Makes `cat` a slice of the buffer, and returns an example of that."""
        whole = self._whole or self._allocate(graph, example_of(cat))
        example, dimension = example_of(whole), _dimension_of(cat)
        strides = list(example.stride())
        for piece in _pieces_of(cat)[self._pieces :]:
            shape = list(example_of(piece).shape)
            # Inductor does this op in place, where it would copy for a slice_scatter.
            whole = graph.call_function(
                aten.as_strided_scatter.default,
                (whole, piece, shape, strides, self._length * strides[dimension]),
            )
            whole.meta["val"] = example
            self._pieces += 1
            self._length += shape[dimension]
        self._whole = whole
        cat.target, cat.args = aten.slice.Tensor, (whole, dimension, 0, self._length)
        return cast(Tensor, example.narrow(dimension, 0, self._length))


def growing_buffers(graph: Graph) -> dict[Node, GrowingBuffer]:
    """The buffer for each concatenation that is in a chain."""
    chains: list[list[Node]] = []
    latest: dict[Node, list[Node]] = {}  # By the first piece.
    cats = graph.find_nodes(op="call_function", target=aten.cat.default)
    for cat in filter(_is_plain, cats):
        first = _pieces_of(cat)[0]
        if first not in latest or not _extends(cat, latest[first][-1]):
            chains.append([])
            latest[first] = chains[-1]
        latest[first].append(cat)
    buffers: dict[Node, GrowingBuffer] = {}
    for chain in chains:
        if len(chain) > 1:
            buffers |= dict.fromkeys(chain, GrowingBuffer(chain[-1]))
    return buffers
