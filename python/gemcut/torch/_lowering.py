"""Compiles a graph's regions, and writes the graph that calls them."""

import operator
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg

from .._errors import BadInput, NoDevice
from ._attention import ATTENTION, call_for_attention, guard_gradient
from ._calls import Call
from ._contractions import CONTRACTIONS
from ._copies import drop_needless_copies
from ._grouped import restate_grouped_products
from ._joining import Joining
from ._launcher import Launcher, Signature, launcher_for
from ._layouts import choose_layouts
from ._nodes import aten, example_of, is_view, name_of_op
from ._ordering import gather_fusible_ops
from ._plans import Options
from ._reductions import REDUCTIONS, widen_apart
from ._regions import Partition
from ._report import Left, Report, Taken, log
from ._single_results import split_results
from ._symbols import bind_symbols
from ._trimming import ops_to_recompute, ops_to_trim

# Takes a graph's inputs as a list, and empties it so that each is freed when done.
Runner = Callable[[list[Any]], Any]


def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(len(os.sched_getaffinity(0)))


def _is_product(node: Node) -> bool:
    return node.target in CONTRACTIONS or node.target in ATTENTION


class Lowering:
    """Where Inductor compiles the rest, `inputs` are its examples of the graph's."""

    def __init__(
        self, module: GraphModule, options: Options, inputs: Sequence[Any] = ()
    ) -> None:
        self._module, self._options = module, options
        self._graph = graph = Graph()
        output = graph.output(graph.graph_copy(module.graph, {}))
        output.meta |= module.graph.output_node().meta
        graph.eliminate_dead_code()
        self._symbols = bind_symbols(graph)
        split_results(graph)
        restate_grouped_products(graph)
        drop_needless_copies(graph)

        refusals: dict[Node, str] = {}
        self._recomputed: set[Node] | None = None
        if options.rest == "inductor":
            choose_layouts(graph, inputs)
            widen_apart(graph)
        gather_fusible_ops(graph)
        if options.rest == "inductor":
            self._recomputed = ops_to_recompute(graph)
            while trimmed := ops_to_trim(Partition(graph, refusals, self._recomputed)):
                refusals |= trimmed
        self._apart: dict[Node, str] = {}
        self._outcomes: dict[Signature, Launcher | str] = {}
        while not self._compile(refusals):
            pass
        for reason in {why for node, why in refusals.items() if _is_product(node)}:
            log.warning("Gemcut leaves a contraction to PyTorch: %s", reason)

    def _attempt(self, signature: Signature) -> Launcher | str:
        try:
            return launcher_for(signature, self._options)
        except (BadInput, NoDevice) as refusal:
            return str(refusal)

    def _compile(self, refusals: dict[Node, str]) -> bool:
        """If anything is refused, notes what the next attempt is to do without."""
        self._partition = partition = Partition(self._graph, refusals, self._recomputed)
        joining = Joining(partition, self._apart)
        refused: list[tuple[Sequence[Node], str]] = []
        signatures: dict[Call, Signature] = {}
        for group in joining.groups():
            try:
                call = joining.call_for(group)
                signatures[call] = call.signature(self._symbols)
            except BadInput as reason:
                refused.append((group[0].ops, str(reason)))
        for node in [x for x in partition.left if x.target in ATTENTION]:
            try:
                if node not in refusals:
                    call = call_for_attention(node)
                    signatures[call] = call.signature(self._symbols)
                    del partition.left[node]
            except BadInput as reason:
                partition.left[node] = str(reason)

        new = list(set(signatures.values()) - set(self._outcomes))
        with _pool() as pool:
            self._outcomes |= zip(new, pool.map(self._attempt, new), strict=True)
        self._calls: dict[Call, tuple[Launcher, Signature]] = {}
        for call, signature in signatures.items():
            if isinstance(outcome := self._outcomes[signature], Launcher):
                self._calls[call] = outcome, signature
            else:
                refused.append((call.products[0].ops, outcome))
        # A contraction may still do alone, or with less fused around it.
        prologues = {x.root: x.prologue.ops for x in partition.regions if x.prologue}
        for (root, *epilogue), why in refused:
            if root in joining.causes:
                self._apart[joining.causes[root]] = why
            else:
                sums = [x for x in epilogue if x.target in REDUCTIONS]
                before = prologues.get(root, [])
                refusals |= dict.fromkeys(before or sums or epilogue or [root], why)
        return not refused

    @property
    def launchers(self) -> Mapping[str, Launcher]:
        """Whatever runs `graph` must keep these alive."""
        return {launcher.key: launcher for launcher, _ in self._calls.values()}

    def start_loading(self) -> None:
        """NVIDIA's driver assembles each plan as it loads it.

        What fails here is tried again, and reported, by the first launch.
        """
        pool = _pool()
        for launcher in self.launchers.values():
            pool.submit(launcher.load)
        pool.shutdown(wait=False)

    def report(self, kind: str) -> Report:
        products = [
            (product, launcher.plan)
            for call, (launcher, _) in self._calls.items()
            for product in call.products
        ]
        products.sort(key=lambda each: each[0].ops[0])
        taken = (Taken(x.ops[0].name, x.text, x.tail, plan) for x, plan in products)
        left = (
            Left(node.name, name_of_op(node), reason, _is_product(node))
            for node, reason in self._partition.left.items()
        )
        return Report(kind, tuple(taken), tuple(left))

    def runner(self) -> Runner:
        """For PyTorch's eager ops between the calls."""
        graph, launchers = self.graph(), self.launchers
        inputs = graph.find_nodes(op="placeholder")
        with graph.inserting_before(next(iter(graph.nodes))):
            arguments = graph.placeholder("arguments")
            for index, node in enumerate(inputs):
                item = graph.call_function(operator.getitem, (arguments, index))
                node.replace_all_uses_with(item)
            graph.call_method("clear", (arguments,))
        for node in inputs:
            graph.erase_node(node)
        launch = torch.ops.gemcut.launch.default
        for node in graph.find_nodes(op="call_function", target=launch):
            tensors, key, symbols = node.args
            node.target, node.args = _direct(launchers[str(key)]), (tensors, symbols)
        forward = GraphModule(self._module, graph).forward
        return lambda arguments: forward(arguments)

    def graph(self) -> Graph:
        """With `gemcut::launch` in the place of what was taken."""
        graph = Graph()
        written: dict[Node, Node] = {}

        def value_of(node: Node) -> Node:
            # A view is made where it is first needed.
            if node not in written:
                written[node] = graph.node_copy(node, value_of)
            return written[node]

        calls = {call.last: call for call in self._calls}
        for node in self._graph.nodes:
            if call := calls.get(node):
                written |= self._write_call(graph, call, value_of)
            elif node not in self._partition.owners and not is_view(node):
                value_of(node)
                if node.target in ATTENTION:
                    guard_gradient(graph, written[node])
        # A call may have read past an op.
        graph.eliminate_dead_code()
        return graph

    def _write_call(
        self, graph: Graph, call: Call, value_of: Callable[[Node], Node]
    ) -> dict[Node, Any]:
        launcher, signature = self._calls[call]
        launch = graph.call_function(
            torch.ops.gemcut.launch.default,
            (
                [value_of(slot.base) for slot in call.inputs],
                launcher.key,
                [value_of(self._symbols[symbol]) for symbol in signature.symbols],
            ),
        )
        launch.meta["val"] = [example_of(result) for result in call.results]
        # Inductor gives the op its inputs with these strides.
        launch.meta["eager_input_vals"] = map_arg(launch.args, example_of), {}
        written: dict[Node, Any] = {}
        for index, result in enumerate(call.results):
            written[result] = graph.call_function(operator.getitem, (launch, index))
            written[result].meta["val"] = example_of(result)
        for result in call.unwritten:
            written[result] = _allocate(graph, example_of(result))
        return written


def _direct(launcher: Launcher) -> Callable[..., Any]:
    """Saves the microseconds of PyTorch's dispatcher."""

    def gemcut_launch(tensors: Sequence[torch.Tensor], symbols: Sequence[int]) -> Any:
        return launcher(tensors, symbols)

    return gemcut_launch


def _allocate(graph: Graph, example: object) -> Any:
    if not isinstance(example, torch.Tensor):
        return example
    node = graph.call_function(
        aten.empty_strided.default,
        (list(example.shape), list(example.stride())),
        {"dtype": example.dtype, "device": example.device},
    )
    node.meta["val"] = example
    return node
