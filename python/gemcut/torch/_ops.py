"""`gemcut.matmul`, `conv` and `attention` as PyTorch's ops, with their gradients."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._attention import run_attention, run_backward
from .._errors import BadInput
from .._operations import element_of_result, run_conv, run_conv_gradient, run_matmul
from .._scores import Scores
from .._types import ELEMENTS, channels_last
from .._window import Window

aten = torch.ops.aten

_ELEMENTS = {getattr(torch, x.framework_name, None): x for x in ELEMENTS}
_EPILOGUE = "float alpha, str? activation, str? out_type, bool tf32, str? target"
_WINDOW = "int[] stride, int[] dilation, int[] pad, int[] pad_end, int groups"
_SCORES = "float? scale, float? softcap, str? causal, int? window"
_OPTIONAL = "bias", "mask", "lengths", "pages"

# From the gradient of an activation's result, and its argument.
_SLOPES: dict[str, Callable[[Tensor, Tensor], Any]] = {
    "relu": lambda g, x: aten.threshold_backward(g, x, 0),
    "relu6": lambda g, x: aten.hardtanh_backward(g, x, 0, 6),
    "gelu": lambda g, x: aten.gelu_backward(g, x, approximate="tanh"),
    "gelu-erf": aten.gelu_backward,
    "swish": aten.silu_backward,
    "silu": aten.silu_backward,
}


def _op(name: str, schema: str) -> Callable[[Callable[..., Any]], Any]:
    return torch.library.custom_op(
        f"gemcut::{name}",
        mutates_args=(),
        schema=schema,
        tags=(torch.Tag.needs_exact_strides,),
    )


def _window_in(settings: Sequence[Any]) -> Window:
    stride, dilation, pad, pad_end = map(tuple, settings[:4])
    return Window(stride, dilation, pad, pad_end, settings[4])


def _result(
    like: Tensor, shape: Sequence[int], out_type: str | None, order: Sequence[int] = ()
) -> Tensor:
    if like.dtype not in _ELEMENTS:
        raise BadInput(f"an operand has elements of {like.dtype}, which Gemcut lacks")
    element = element_of_result(_ELEMENTS[like.dtype], out_type)
    dtype = getattr(torch, element.framework_name)
    return torch.empty_permuted(
        shape, tuple(order or range(len(shape))), dtype=dtype, device=like.device
    )


def _order_of_images(x: Tensor) -> Sequence[int]:
    return channels_last(x.dim()) if x.stride(1) == 1 or x.size(1) == 1 else ()


def _order_of_heads(x: Tensor) -> Sequence[int]:
    return (0, 2, 1, 3) if x.stride(2) > x.stride(1) > 0 else ()


@_op(
    "matmul",
    f"(Tensor a, Tensor b, Tensor? bias, Tensor? residual, {_EPILOGUE}) -> Tensor",
)
def _matmul(*arguments: Any) -> Any:
    return run_matmul(*arguments)


@_matmul.register_fake  # type: ignore[untyped-decorator]
def _(a: Tensor, b: Tensor, *rest: Any) -> Tensor:
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return _result(a, (*batch, a.size(-2), b.size(-1)), rest[-3])


@_op(
    "conv",
    f"(Tensor x, Tensor w, Tensor? bias, Tensor? residual, {_WINDOW}, {_EPILOGUE})"
    " -> Tensor",
)
def _conv(x: Tensor, w: Tensor, bias: Any, residual: Any, *settings: Any) -> Any:
    return run_conv(x, w, bias, residual, _window_in(settings), *settings[5:])


@_conv.register_fake  # type: ignore[untyped-decorator]
def _(x: Tensor, w: Tensor, bias: Any, residual: Any, *settings: Any) -> Tensor:
    shape = _window_in(settings).shape_of_result(x.shape, w.shape)
    return _result(x, shape, settings[-3], _order_of_images(x))


@_op(
    "conv_gradient",
    "(Tensor gradient, Tensor other, Tensor like, str direction, "
    f"{_WINDOW}, float alpha, bool tf32, str? target) -> Tensor",
)
def _conv_gradient(
    gradient: Tensor, other: Tensor, like: Tensor, direction: str, *settings: Any
) -> Any:
    out, window = torch.empty_like(like), _window_in(settings)
    return run_conv_gradient(direction, (gradient, other), out, window, *settings[5:])


_conv_gradient.register_fake(lambda gradient, other, like, *_: torch.empty_like(like))


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.settings = inputs[4:]
    # ReLUs switch where their result says, and the others' argument is recomputed.
    ctx.save_for_backward(*inputs[:4], output if "relu" in str(inputs[-4]) else None)


def _through_epilogue(ctx: Any, op: Any, gradient: Tensor) -> Tensor:
    """The gradient of what goes into the activation."""
    *tensors, result = ctx.saved_tensors
    *window, alpha, activation, _, tf32, target = ctx.settings
    if tensors[0].element_size() < 2 or tensors[1].element_size() < 2:
        raise BadInput("Gemcut has no gradients for operands of 8 bits")
    if activation is None:
        return gradient
    if result is None:
        result = op(*tensors, *window, alpha, None, "f32", tf32, target)
    return _SLOPES[activation](gradient.to(result.dtype), result)  # type: ignore[no-any-return]


def _summed_to(gradient: Tensor, addend: Tensor | None) -> Tensor | None:
    if addend is None or not addend.requires_grad:
        return None
    wide = torch.promote_types(gradient.dtype, addend.dtype)
    return gradient.to(wide).sum_to_size(addend.shape).to(addend.dtype)


def _differentiate_matmul(ctx: Any, gradient: Tensor) -> Any:
    a, b, bias, residual, _ = ctx.saved_tensors
    alpha, _, _, tf32, target = ctx.settings
    gradient = _through_epilogue(ctx, _matmul, gradient)
    addends = _summed_to(gradient, bias), _summed_to(gradient, residual)

    def product(left: Tensor, right: Tensor, like: Tensor) -> Any:
        # A sum over a batch that was broadcast is rounded once.
        is_summed = gradient.shape[:-2] != like.shape[:-2] and like.element_size() < 4
        out_type = "f32" if is_summed else _ELEMENTS[like.dtype].name
        whole = _matmul(left, right, None, None, alpha, None, out_type, tf32, target)
        return whole.sum_to_size(like.shape).to(like.dtype)

    of_a = of_b = None
    if ctx.needs_input_grad[0]:
        of_a = product(gradient.to(b.dtype).contiguous(), b.mT, a)
    if ctx.needs_input_grad[1]:
        gradient = gradient.to(a.dtype).contiguous()
        if b.dim() == 2:
            a, gradient = a.flatten(0, -2), gradient.flatten(0, -2)
        of_b = product(a.mT, gradient, b)
    return of_a, of_b, *addends, *[None] * len(ctx.settings)


def _differentiate_conv(ctx: Any, gradient: Tensor) -> Any:
    x, w, bias, residual, _ = ctx.saved_tensors
    *window, alpha, _, _, tf32, target = ctx.settings
    gradient = _through_epilogue(ctx, _conv, gradient)

    def product(direction: str, other: Tensor, like: Tensor) -> Any:
        operands = gradient.to(other.dtype), other, like
        return _conv_gradient(*operands, direction, *window, alpha, tf32, target)

    return (
        product("bwd_data", w, x) if ctx.needs_input_grad[0] else None,
        product("bwd_weight", x, w) if ctx.needs_input_grad[1] else None,
        _summed_to(gradient.movedim(1, -1), bias),
        _summed_to(gradient, residual),
        *[None] * len(ctx.settings),
    )


_matmul.register_autograd(_differentiate_matmul, setup_context=_save)
_conv.register_autograd(_differentiate_conv, setup_context=_save)


@_op(
    "attention",
    "(Tensor q, Tensor k, Tensor v, Tensor? bias, Tensor? mask, Tensor? lengths, "
    f"Tensor? pages, {_SCORES}, str? target) -> (Tensor, Tensor)",
)
def _attention(q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> Any:
    optional = dict(zip(_OPTIONAL, rest, strict=False))
    return run_attention(q, k, v, optional, Scores(*rest[4:8]), True, rest[8], {})


@_attention.register_fake  # type: ignore[untyped-decorator]
def _(q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    rows = q.shape[:3]
    o = _result(q, (*rows, v.size(3)), None, _order_of_heads(q))
    return o, _result(q, rows, "f32")


@_op(
    "attention_backward",
    "(Tensor q, Tensor k, Tensor v, Tensor o, Tensor lse, Tensor gradient, "
    f"Tensor? bias, Tensor? mask, {_SCORES}, str? target) -> (Tensor, Tensor, Tensor)",
)
def _attention_backward(*arguments: Any) -> Any:
    required = dict(zip(("q", "k", "v", "o", "lse", "do"), arguments, strict=False))
    optional = dict(zip(_OPTIONAL, arguments[6:8], strict=False))
    return run_backward(required, optional, Scores(*arguments[8:12]), arguments[12])


_attention_backward.register_fake(
    lambda *arguments: tuple(
        _result(x, x.shape, None, _order_of_heads(x)) for x in arguments[:3]
    )
)


def _save_attention(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    ctx.settings = inputs[7:]
    ctx.is_decoding = inputs[5] is not None or inputs[6] is not None
    ctx.save_for_backward(*inputs[:5], *output)
    ctx.mark_non_differentiable(output[1])


def _differentiate_attention(ctx: Any, gradient: Tensor, _: object) -> Any:
    q, k, v, bias, mask, o, lse = ctx.saved_tensors
    if ctx.is_decoding or (bias is not None and bias.requires_grad):
        raise BadInput("attention has no gradient of a bias, or with lengths or pages")
    if gradient.stride(3) != 1:
        gradient = gradient.contiguous()
    gradients = _attention_backward(
        q, k, v, o, lse, gradient, bias, mask, *ctx.settings
    )
    return *gradients, *[None] * (len(_OPTIONAL) + len(ctx.settings))


_attention.register_autograd(_differentiate_attention, setup_context=_save_attention)


def _checked(
    alpha: float, activation: object, out_type: object, tf32: object, target: object
) -> tuple[Any, ...]:
    """The dispatcher's own messages would not name the argument."""
    for name, x in (
        ("activation", activation),
        ("out_type", out_type),
        ("target", target),
    ):
        if not (x is None or isinstance(x, str)):
            raise BadInput(f"{name} must be a string, not {x!r}")
    return float(alpha), activation, out_type, bool(tf32), target


def matmul(a: Any, b: Any, bias: Any, residual: Any, *settings: Any) -> Any:
    return torch.ops.gemcut.matmul(a, b, bias, residual, *_checked(*settings))


def conv(
    x: Any, w: Any, bias: Any, residual: Any, window: Window, *settings: Any
) -> Any:
    return torch.ops.gemcut.conv(x, w, bias, residual, *window, *_checked(*settings))


def attention(
    q: Any,
    k: Any,
    v: Any,
    optional: Mapping[str, Any],
    scores: Scores,
    target: str | None,
) -> Any:
    settings = scores.scale, scores.softcap, scores.causal, scores.window, target
    return torch.ops.gemcut.attention(q, k, v, *optional.values(), *settings)
