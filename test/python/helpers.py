import numpy as np
import torch

from gemcut.torch import record_reports


def integers(*shape, dtype=np.float16, seed=0):
    """Small whole numbers, whose products and sums are exact."""
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def compile_afresh(function, **arguments):
    torch.compiler.reset()
    return torch.compile(function, backend="gemcut", fullgraph=True, **arguments)


def run_both_ways(function, *inputs, tolerance=2e-5, **arguments):
    """Compares f32 results, and any gradients, with eager's in f64.

    The tolerance is relative to each tensor's largest element. Returns the reports.
    """

    def run(callable, inputs):
        outputs = callable(*inputs)
        outputs = list(outputs) if isinstance(outputs, tuple | list) else [outputs]
        leaves = [x for x in inputs if x.requires_grad]
        if not leaves:
            return outputs
        torch.manual_seed(1)
        seeds = [torch.randn(y.shape).to(y.dtype) for y in outputs]
        return outputs + list(torch.autograd.grad(outputs, leaves, seeds))

    wide = [
        x.detach().double().requires_grad_(x.requires_grad)
        if x.is_floating_point()
        else x
        for x in inputs
    ]
    with record_reports() as reports:
        found = run(compile_afresh(function, **arguments), inputs)
    for number, (ours, exact) in enumerate(
        zip(found, run(function, wide), strict=True)
    ):
        bound = tolerance * float(exact.detach().abs().max()) if exact.numel() else 0
        torch.testing.assert_close(
            ours.double(),
            exact.double(),
            rtol=0,
            atol=bound,
            msg=f"{number}: {{}}".format,
        )
    return reports


def epilogues(report):
    return [list(taken.tail) for taken in report.taken]


def reasons(report):
    return {left.op: left.reason for left in report.left}
