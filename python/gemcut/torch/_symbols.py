"""PyTorch's symbolic sizes: as Gemcut's, at a launch, and as nodes of a graph."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import sympy
import torch
from torch.fx import Graph, Node, Proxy
from torch.fx.node import map_arg
from torch.fx.proxy import GraphAppendingTracer
from torch.utils._sympy.functions import Max
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from .._errors import BadInput
from .._sizes import Size, parts_of, product

aten = torch.ops.aten

# A symbol's value: a number, a SymInt while tracing, or a Proxy of a node.
Values = Mapping[sympy.Symbol, Any]

_QUERIES = (aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default)


@functools.lru_cache(maxsize=4096)
def _factored(expression: sympy.Expr) -> Size:
    # Strides take each size as at least one, and no launch has a smaller one.
    plain = expression.replace(
        lambda x: isinstance(x, Max) and len(x.args) == 2 and x.args[0] == 1,
        lambda x: x.args[1],
    )
    coefficient, rest = sympy.factor(plain).as_coeff_Mul()
    powers = [x.as_base_exp() for x in sympy.Mul.make_args(rest) if x != 1]
    if not (coefficient.is_Integer and coefficient >= 0) or not all(
        power.is_Integer and power > 0 and not base.is_negative
        for base, power in powers
    ):
        return product(1, plain)
    return product(int(coefficient), *(x for x, n in powers for _ in range(n)))


def size_of(number: int | torch.SymInt) -> Size:
    if isinstance(number, int):
        return number
    if number.node.hint is None:
        raise BadInput("a size depends on the data")
    return _factored(number.node.expr)


def symbols_in(*sizes: Size) -> set[sympy.Symbol]:
    factors: list[Any] = [x for size in sizes for x in parts_of(size)[1]]
    return {symbol for factor in factors for symbol in factor.free_symbols}


def _interpret(expression: Any, values: Values) -> Any:
    return sympy_interp(PythonReferenceAnalysis, dict(values), expression)


def value_of(size: Size, values: Values) -> Any:
    coefficient, factors = parts_of(size)
    return math.prod((_interpret(x, values) for x in factors), start=coefficient)


def bind_symbols(graph: Graph) -> dict[sympy.Symbol, Node]:
    """A node for each symbol that the inputs hold.

    Sizes of other tensors are then computed from those, so that asking for one
    does not need the tensor to be stored.
    """
    inputs = graph.find_nodes(op="placeholder")
    nodes: dict[sympy.Symbol, Node] = {}

    def is_new(number: object) -> bool:
        return (
            isinstance(number, torch.SymInt)
            and number.node.expr.is_Symbol
            and number.node.hint is not None
            and number.node.expr not in nodes
        )

    for node in inputs:
        if is_new(example := node.meta.get("val")):
            nodes[node.meta["val"].node.expr] = node
    for node in inputs:
        example = node.meta.get("val")
        if not isinstance(example, torch.Tensor) or example.layout != torch.strided:
            continue
        for query, numbers in zip(
            _QUERIES, (example.shape, example.stride()), strict=False
        ):
            for dimension, number in enumerate(numbers):
                if is_new(number):
                    with graph.inserting_after(inputs[-1]):
                        asked = graph.call_function(query, (node, dimension))
                    asked.meta["val"] = number
                    nodes[asked.meta["val"].node.expr] = asked
    for node in [x for x in graph.nodes if x.target in _QUERIES]:
        if node.all_input_nodes[0].op != "placeholder":
            _compute_from_symbols(node, nodes)
    return nodes


def _compute_from_symbols(node: Node, nodes: Mapping[sympy.Symbol, Node]) -> None:
    number, graph, before = node.meta.get("val"), node.graph, node.prev
    if not isinstance(number, torch.SymInt):
        return
    expression = number.node.expr
    if not expression.free_symbols or not expression.free_symbols <= set(nodes):
        return
    tracer = GraphAppendingTracer(graph)
    with graph.inserting_before(node):
        proxies = {symbol: Proxy(x, tracer) for symbol, x in nodes.items()}
        computed = _interpret(expression, proxies).node
    while (before := before.next) is not node:
        step: Any = before.target
        before.meta["val"] = step(*map_arg(before.args, lambda x: x.meta["val"]))
    node.replace_all_uses_with(computed)
    graph.erase_node(node)
