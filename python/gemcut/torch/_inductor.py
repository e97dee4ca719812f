"""Lets Inductor compile what Gemcut leaves, around calls of `gemcut::launch`."""

import contextlib
import importlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._functorch import config as aot_config
from torch._guards import detect_fake_mode
from torch._inductor import list_mode_options
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.decomposition import select_decomp_table
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_arg

from ._lowering import Lowering
from ._masks import restate_masks, simplify_masks
from ._nodes import aten, example_of

# Takes a graph, its kind, and examples of its inputs.
Lower = Callable[[GraphModule, str, Sequence[Any]], Lowering]

# Inductor would take these apart before Gemcut sees them.
_KEPT_WHOLE = frozenset(
    [
        "mm",
        "mv",
        "bmm",
        "addmm",
        "baddbmm",
        "convolution_backward",
        "_native_batch_norm_legit_no_training",
        "_batch_norm_no_update",
        "gelu",
        "gelu_backward",
        "silu",
        "silu_backward",
        "sigmoid_backward",
        "tanh_backward",
        "threshold_backward",
        "leaky_relu",
        "leaky_relu_backward",
        "hardtanh",
        "hardtanh_backward",
        "hardsigmoid",
        "hardsigmoid_backward",
        "hardswish",
        "hardswish_backward",
        "clamp",
        "clamp_min",
        "clamp_max",
    ]
)


def _is_kept_whole(target: Any) -> bool:
    packet = getattr(target, "overloadpacket", None)
    name = getattr(packet, "__name__", "")
    return name in _KEPT_WHOLE and packet is getattr(aten, name)


def _inline(graph: Graph, node: Node, table: Mapping[Any, Any]) -> None:
    """Replaces `node` by the ops that it decomposes into."""
    inputs, target = node.all_input_nodes, node.target
    assert callable(target)

    def run(*values: Any) -> Any:
        given = dict(zip(inputs, values, strict=True))
        arguments: Any = map_arg((node.args, node.kwargs), given.__getitem__)
        return target(*arguments[0], **arguments[1])

    examples = [example_of(x) for x in inputs]
    with detect_fake_mode(examples) or contextlib.nullcontext():
        # Detaching keeps two inputs apart that have one example.
        apart = [x.detach() if isinstance(x, torch.Tensor) else x for x in examples]
        traced = make_fx(run, table, tracing_mode="real")(*apart).graph
    traced.eliminate_dead_code()
    given = dict(zip(traced.find_nodes(op="placeholder"), inputs, strict=True))
    with graph.inserting_before(node):
        result: Any = graph.graph_copy(traced, given)
    if isinstance(result, Node):
        node.replace_all_uses_with(result)
    else:
        for item in list(node.users):
            item.replace_all_uses_with(result[item.args[1]])
            graph.erase_node(item)
    graph.erase_node(node)


def _decompose(module: GraphModule, table: Mapping[Any, Any]) -> None:
    """Leaves only ops that Inductor lowers, also in the branches of a `cond`."""
    for each in module.modules():
        if not isinstance(each, GraphModule):
            continue
        for node in list(each.graph.nodes):
            target = node.target
            is_own = inspect.isfunction(target) and target.__module__.startswith(
                "gemcut."
            )
            if is_own or (_is_kept_whole(target) and target in table):
                _inline(each.graph, node, table)
        each.recompile()


class _SimplifyMasks(CustomGraphPass):
    def __call__(self, graph: Graph) -> None:
        simplify_masks(graph)

    def uuid(self) -> str:
        # Inductor's cache needs no more, as it knows a graph by what this made of it.
        return "gemcut"


def compile_with_inductor(
    module: GraphModule,
    example_inputs: Sequence[Any],
    mode: str | None,
    lower: Lower,
    dry_run: bool,
) -> Any:
    inductor = importlib.import_module("torch._inductor.compile_fx")
    table = select_decomp_table()
    restate_masks(module.graph)
    module.recompile()

    def compile_graph(graph: GraphModule, examples: Sequence[Any], **named: Any) -> Any:
        kind = "backward" if named.get("is_backward") else "forward"
        kind = "inference" if named.get("is_inference") else kind
        lowering = lower(graph, kind, examples)
        if not dry_run:
            graph.graph = lowering.graph()
        _decompose(graph, table)
        compiled = inductor.compile_fx_inner(graph, examples, **named)
        compiled.gemcut_launchers = lowering.launchers
        return compiled

    patches = {
        **list_mode_options(mode or "default"),
        "joint_custom_post_pass": _SimplifyMasks(),
        # Gemcut pads for itself, and multiplies whatever it can.
        "shape_padding": False,
        "max_autotune": False,
        "freezing": False,
        "cpp_wrapper": False,
    }
    # That cache knows a graph only as it was before this backend saw it.
    with aot_config.patch(
        enable_autograd_cache=False, enable_remote_autograd_cache=False
    ):
        return inductor.compile_fx(
            module,
            example_inputs,
            inner_compile=compile_graph,
            config_patches=patches,
            decompositions={k: v for k, v in table.items() if not _is_kept_whole(k)},
        )
