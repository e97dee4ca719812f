"""Compiles a graph's regions, and writes the graph that calls them."""

import operator
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.fx import Graph, GraphModule, Node

from .._dlpack import Place
from .._errors import BadInput, Error, NoDevice
from .._plan import Plan, compile_once
from .._problem import FilePath, handles_for
from .._tuning import tune_on
from . import _devices
from ._attention import ATTENTION, call_for_attention, guard_gradient
from ._calls import Call, call_for_region, fuse_concatenations
from ._contractions import CONTRACTIONS
from ._copies import drop_needless_copies
from ._grouped import restate_grouped_products
from ._nodes import example_of, is_view, name_of_op
from ._regions import Partition
from ._report import Left, Report, Taken, log
from ._single_results import split_results

# Takes a graph's inputs as a list, and empties it so that each is freed when done.
Runner = Callable[[list[Any]], Any]

Key = TypeVar("Key")
Result = TypeVar("Result")


def _in_parallel(
    work: Callable[[Key], Result], keys: Iterable[Key]
) -> dict[Key, Result]:
    distinct = list(dict.fromkeys(keys))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip(distinct, pool.map(work, distinct), strict=True))


@dataclass(frozen=True)
class Options:
    """As `backend` describes them."""

    target: str | None = None
    dry_run: bool = False
    table: FilePath | None = None
    tune: int = 0


def _plan_for(mlir: str, place: Place, options: Options) -> Plan:
    target = options.target or place.target
    table = None if options.table is None else os.fspath(options.table)
    if options.tune:
        try:
            with handles_for(mlir, target, table=table) as handles:
                tune_on(place, handles, options.tune)
        except Error as reason:
            log.warning("Gemcut could not tune a contraction: %s", reason)
    return compile_once(mlir, target, table=table)


def _is_product(node: Node) -> bool:
    return node.target in CONTRACTIONS or node.target in ATTENTION


class Lowering:
    """`module` has static shapes."""

    def __init__(self, module: GraphModule, options: Options) -> None:
        self._module, self._options = module, options
        self._graph = Graph()
        self._graph.output(self._graph.graph_copy(module.graph, {}))
        self._graph.eliminate_dead_code()
        split_results(self._graph)
        restate_grouped_products(self._graph)
        drop_needless_copies(self._graph)

        refusals: dict[Node, str] = {}
        while new := self._compile(refusals):
            refusals |= new
        for reason in {why for node, why in refusals.items() if _is_product(node)}:
            log.warning("Gemcut leaves a contraction to PyTorch: %s", reason)

    def _compile(self, refusals: Mapping[Node, str]) -> dict[Node, str]:
        """Returns the nodes to leave out of the next attempt, if this one fails."""
        self._partition = Partition(self._graph, refusals)
        pieces = fuse_concatenations(self._partition)
        self._joined = {piece.slot.base for piece in pieces.values()}
        calls = [
            call_for_region(x, pieces) for x in self._partition.regions if x.readers
        ]
        for node in [x for x in self._partition.left if x.target in ATTENTION]:
            try:
                if node not in refusals:
                    calls.append(call_for_attention(node))
                    del self._partition.left[node]
            except BadInput as reason:
                self._partition.left[node] = str(reason)
        calls.sort(key=lambda call: call.ops[0])

        def attempt(job: tuple[str, torch.device]) -> Plan | str:
            try:
                return _plan_for(job[0], _devices.place_of(job[1]), self._options)
            except (BadInput, NoDevice) as refusal:
                return str(refusal)

        outcomes = _in_parallel(attempt, ((x.mlir, x.device) for x in calls))
        self._plans: dict[Call, Plan] = {}
        refused: dict[Node, str] = {}
        for call in calls:
            outcome = outcomes[call.mlir, call.device]
            if isinstance(outcome, Plan):
                self._plans[call] = outcome
            else:
                # The contraction may still do without its epilogue.
                root, *epilogue = call.ops
                refused |= dict.fromkeys(epilogue or [root], outcome)
        return refused

    def report(self, kind: str) -> Report:
        taken = []
        for call, plan in self._plans.items():
            root, *epilogue = call.ops
            names = (*map(name_of_op, epilogue), *["cat"] * call.concatenates)
            taken.append(Taken(root.name, call.product, names, plan))
        left = [
            Left(node.name, name_of_op(node), reason, _is_product(node))
            for node, reason in self._partition.left.items()
        ]
        return Report(kind, tuple(taken), tuple(left))

    def runner(self) -> Runner:
        forward = GraphModule(self._module, self._write_graph()).forward
        unloaded = [
            (plan, _devices.place_of(call.device)) for call, plan in self._plans.items()
        ]

        def run(arguments: list[Any]) -> Any:
            if unloaded:
                # NVIDIA's driver assembles each plan as it loads it.
                _in_parallel(lambda job: job[0]._launcher(job[1]), unloaded)
                unloaded.clear()
            return forward(arguments)

        return run

    def _write_graph(self) -> Graph:
        graph = Graph()
        written: dict[Node, Node] = {}

        def value_of(node: Node) -> Node:
            # A view or a concatenation's memory is made where it is first needed.
            if node in self._joined and node not in written:
                written[node] = _allocate(graph, example_of(node))
            elif node not in written:
                written[node] = graph.node_copy(node, value_of)
            return written[node]

        arguments = graph.placeholder("arguments")
        for index, node in enumerate(self._graph.find_nodes(op="placeholder")):
            written[node] = graph.call_function(operator.getitem, (arguments, index))
        graph.call_method("clear", (arguments,))

        calls = {call.ops[-1]: call for call in self._plans}
        for node in self._graph.nodes:
            if call := calls.get(node):
                bases = tuple(value_of(slot.base) for slot in call.slots)
                results = graph.call_function(call.bind(self._plans[call]), bases)
                for index, result in enumerate(call.results):
                    written[result] = graph.call_function(
                        operator.getitem, (results, index)
                    )
                for result in call.unwritten:
                    written[result] = _allocate(graph, example_of(result))
            elif node not in self._partition.owners and not is_view(node):
                value_of(node)
                if node.target in ATTENTION:
                    guard_gradient(graph, written[node])
        return graph


def _allocate(graph: Graph, example: object) -> Any:
    if not isinstance(example, torch.Tensor):
        return example
    return graph.call_function(
        torch.empty_strided,
        (tuple(example.shape), example.stride()),
        {"dtype": example.dtype, "device": example.device},
    )
