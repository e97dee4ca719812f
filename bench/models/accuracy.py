"""Judges Gemcut's results by how far eager PyTorch's are from a wider run.

Both round each layer's output to the same type, and the network amplifies both
errors alike, so no bound from first principles would be tight. Eager's own error
is: Gemcut's may be a small multiple of it.
"""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

# For each norm, how many times eager's error Gemcut's may be. The largest element's
# error varies more between two correct runs, but shows a fault in a single tile.
MULTIPLES = {2: 2, math.inf: 4}

# Where eager itself is further off than this, a result of zeros might nearly pass.
MAX_EAGER_ERROR = 0.4

# Keeps f16 gradients from underflowing, as a gradient scaler would.
LOSS_SCALE = 256

Results = Mapping[str, Tensor]


@dataclass(frozen=True)
class Verdict:
    """For the tensor and norm that come nearest to their bound. Errors are relative."""

    tensor: str
    norm: float
    error: float
    eager_error: float
    share_of_bound: float


def _error(found: Tensor, exact: Tensor, norm: float) -> float:
    difference = torch.linalg.vector_norm(found.double() - exact.double(), norm)
    error = float(difference / torch.linalg.vector_norm(exact.double(), norm))
    return math.inf if math.isnan(error) else error


def judge(
    found: Results,
    eager: Results,
    exact: Results,
    dtype: torch.dtype,
    multiples: Mapping[float, float] = MULTIPLES,
) -> Verdict:
    """The results pass if `share_of_bound` is at most one."""
    verdicts = []
    for name in exact:
        if found[name].shape != exact[name].shape:
            return Verdict(name, 2, math.inf, 0, math.inf)
        for norm, multiple in multiples.items():
            ours, theirs = (_error(x[name], exact[name], norm) for x in (found, eager))
            # Eager may be lucky, but one rounding is always allowed.
            bound = multiple * max(theirs, torch.finfo(dtype).eps / 2)
            is_telling = norm != 2 or theirs <= MAX_EAGER_ERROR
            share = ours / bound if is_telling and bound < math.inf else math.inf
            verdicts.append(Verdict(name, norm, ours, theirs, share))
    return max(verdicts, key=lambda verdict: verdict.share_of_bound)


def named_outputs(outputs: Tensor | tuple[Tensor, ...]) -> Results:
    listed = outputs if isinstance(outputs, tuple) else (outputs,)
    return {f"output {number}": tensor for number, tensor in enumerate(listed)}


def check_inference(
    model: nn.Module, x: Tensor, compiled: Callable[..., Tensor]
) -> Verdict:
    wide = copy.deepcopy(model).float()
    with torch.no_grad():
        exact = wide(x.float() if x.is_floating_point() else x)
        found, eager = named_outputs(compiled(x)), named_outputs(model(x))
    return judge(found, eager, named_outputs(exact), next(model.parameters()).dtype)


def check_f32_inference(
    model: nn.Module, x: Tensor, compiled: Callable[..., Tensor]
) -> Verdict:
    """Against f64, and in the 2-norm, where a bias in the rounding shows most."""
    with torch.no_grad():
        exact = named_outputs(copy.deepcopy(model).double()(x.double()))
        found, eager = named_outputs(compiled(x)), named_outputs(model(x))
    return judge(found, eager, exact, torch.float32, {2: MULTIPLES[2]})


def gradients(model: nn.Module, x: Tensor, forward: Callable[..., Tensor]) -> Results:
    """`forward` gives a loss, or a classifier's scores."""
    names, parameters = zip(*model.named_parameters(), strict=True)
    loss = forward(x)
    if loss.dim():
        loss = nn.functional.cross_entropy(loss, torch.arange(len(x), device=x.device))
    return dict(
        zip(names, torch.autograd.grad(loss * LOSS_SCALE, parameters), strict=True)
    )


def _pooled(named: Results) -> Results:
    """A short vector's error varies too much between runs to be a yardstick."""
    vectors = torch.cat([x for x in named.values() if x.dim() == 1])
    return {name: x for name, x in named.items() if x.dim() > 1} | {"vectors": vectors}


def check_mixed_training(
    model: nn.Module, x: Tensor, compiled: Callable[..., Tensor], dtype: torch.dtype
) -> Verdict:
    """One step's gradients of a model in f32, under autocast to `dtype`.

    Rounding switches some ReLUs, which moves eager's own gradients by a tenth or more.
    So this finds only gross faults, and `check_f64_training` the rest.
    """
    mixed = torch.autocast(x.device.type, dtype)
    runs = (mixed(compiled), mixed(model), model)
    found, eager, exact = (_pooled(gradients(model, x, run)) for run in runs)
    return judge(found, eager, exact, dtype)


def check_f64_training(
    model: nn.Module, x: Tensor, compiled: Callable[..., Tensor]
) -> Verdict:
    """In f64 no ReLU switches, so each gradient is eager's to f32's last bit."""
    found, eager = (gradients(model, x, run) for run in (compiled, model))
    return judge(found, eager, eager, torch.float32)
