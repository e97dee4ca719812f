"""Splits ops with several results, so that each result can be fused or left alone.

The functions here are the new nodes' targets, and run where Gemcut leaves them.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node

from ._nodes import aten, example_of

# For one result of a node, the function and the arguments that give only that.
Split = Callable[[Node, int, Tensor], tuple[Callable[..., Any], tuple[Any, ...]] | None]


def convolution_input_gradient(*arguments: Any) -> Any:
    return aten.convolution_backward(*arguments, [True, False, False])[0]


def convolution_weight_gradient(*arguments: Any) -> Any:
    return aten.convolution_backward(*arguments, [False, True, False])[1]


def inference_batch_norm(x: Tensor, *parameters: Any) -> Any:
    """The parameters are the weight, the bias, the mean, the variance and epsilon."""
    *vectors, epsilon = parameters
    return aten._native_batch_norm_legit_no_training(x, *vectors, 0.0, epsilon)[0]


def inference_batch_norm_gradient(gradient: Tensor, *arguments: Any) -> Any:
    """The arguments are the rest of native_batch_norm_backward's, but the mask."""
    return aten.native_batch_norm_backward(gradient, *arguments, [True, False, False])[
        0
    ]


def saved_mean(mean: Tensor, dtype: torch.dtype) -> Tensor:
    return mean.to(dtype, copy=True)


def saved_inverse_deviation(
    variance: Tensor, epsilon: float, dtype: torch.dtype
) -> Any:
    return torch.rsqrt(variance.to(dtype) + epsilon)


def empty_statistic(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.new_empty(0, dtype=dtype)


def _split_convolution_backward(node: Node, index: int, result: Tensor) -> Any:
    if index == 2:
        gradient = node.all_input_nodes[0]
        summed = [0, *range(2, example_of(gradient).dim())]
        return aten.sum.dim_IntList, (gradient, summed)
    return (convolution_input_gradient, convolution_weight_gradient)[index], node.args[
        :-1
    ]


def _split_batch_norm(node: Node, index: int, result: Tensor) -> Any:
    # Those that can also train have a flag for it before the momentum and epsilon.
    x, weight, bias, mean, variance, *training, _, epsilon = node.args
    if any(training):
        return None
    if index == 0:
        return inference_batch_norm, (x, weight, bias, mean, variance, epsilon)
    if str(result.numel()) == "0":
        return empty_statistic, (mean, result.dtype)
    if index == 1:
        return saved_mean, (mean, result.dtype)
    if index == 2:
        return saved_inverse_deviation, (variance, epsilon, result.dtype)
    return None


def _split_batch_norm_backward(node: Node, index: int, result: Tensor) -> Any:
    *_, training, _, mask = arguments = node.args
    if training or index > 0 or not isinstance(mask, list):
        return None
    node.update_arg(len(arguments) - 1, [False, *mask[1:]])
    return inference_batch_norm_gradient, arguments[:-1]


_SPLITS: dict[object, Split] = {
    aten.convolution_backward.default: _split_convolution_backward,
    aten.native_batch_norm.default: _split_batch_norm,
    aten._native_batch_norm_legit_no_training.default: _split_batch_norm,
    aten._batch_norm_no_update.default: _split_batch_norm,
    aten.cudnn_batch_norm.default: _split_batch_norm,
    aten.miopen_batch_norm.default: _split_batch_norm,
    aten.native_batch_norm_backward.default: _split_batch_norm_backward,
}


def split_results(graph: Graph) -> None:
    for node in list(graph.nodes):
        split = _SPLITS.get(node.target)
        if split is None or any(u.target is not operator.getitem for u in node.users):
            continue
        for item in list(node.users):
            result = example_of(item)
            if result is None or not (single := split(node, item.args[1], result)):
                continue
            with graph.inserting_before(node):
                replacement = graph.call_function(*single)
            replacement.meta |= node.meta | {"val": result}
            item.replace_all_uses_with(replacement)
            graph.erase_node(item)
        if not node.users:
            graph.erase_node(node)
