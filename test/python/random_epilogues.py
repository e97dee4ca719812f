"""Random epilogues on special values, which must give the bits of eager PyTorch's.

The tests run these in the simulator. On a GPU, where PyTorch rounds some ops in other
ways: python3 test/python/random_epilogues.py COUNT
"""

import math
import operator
import random
import sys

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

from gemcut.torch._lowering import Lowering
from gemcut.torch._plans import Options

aten = torch.ops.aten
TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
ROWS, COLUMNS = 16, 64

# Most of these differ between the types, and some lie beyond the range of f16.
NUMBERS = (0.0, -0.0, 0.1, -0.3, 1, 3, -3, 6, 1 / 3, 2049, 1e-8, 6e-8, 1e4, math.inf)
COMPARISONS = [getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")]


def special_values(rng, dtype, *shape):
    """Half are ordinary. The rest meet NUMBERS, or are the extremes of `dtype`."""
    info = torch.finfo(dtype)
    edges = (*NUMBERS, math.nan, info.max, info.tiny, info.tiny * info.eps, 300)
    values = [
        rng.gauss(0, 2) if rng.random() < 0.5 else rng.choice(edges) * sign
        for sign in rng.choices([1, -1], k=math.prod(shape))
    ]
    return torch.tensor(values, dtype=torch.float64).to(dtype).view(shape)


class Epilogue:
    """Does the same on each run, with ops whose results PyTorch defines to the bit."""

    def __init__(self, seed):
        self.seed = seed
        rng = random.Random(seed)
        dtype = TYPES[seed % 7 % 4]
        self.types = TYPES if dtype == torch.float64 else TYPES[:3]
        # Each sum is one product and zeros, so that its order does not matter.
        a, b = torch.zeros(ROWS, 2, dtype=dtype), torch.zeros(2, COLUMNS, dtype=dtype)
        a[:, 0], b[0] = (special_values(rng, dtype, n) for n in (ROWS, COLUMNS))
        # Matrix units differ in the sign that they give a product that underflows.
        a[:, 0] += a[:, 0].sign()
        a[0, 0], a[1, 0], b[0, 0] = 1, 0, 1
        shapes = [(), (COLUMNS,), (ROWS, COLUMNS)]
        self.inputs = [a, b]
        self.inputs += [special_values(rng, t, *s) for t in TYPES for s in shapes]

    def __call__(self, a, b, *others):
        self.rng, self.others = random.Random(self.seed), others
        self.values = [a @ b]
        steps = [
            self.arithmetic,
            self.arithmetic,
            self.choice,
            self.unary,
            self.gradient,
        ]
        for _ in range(self.rng.randint(2, 7)):
            self.values.append(self.rng.choice(steps)(self.values[-1]))
        stored = [x for x in self.values[:-1] if self.rng.random() < 0.3]
        return [*stored, self.values[-1], self.mask(self.values[-1])]

    def tensor(self, any_type=False):
        """One of no dimensions may be f64 even so, since it promotes nothing."""
        others = [
            x for x in self.others if any_type or x.dtype in self.types or not x.dim()
        ]
        return self.rng.choice(self.rng.choice([others, others, self.values]))

    def operand(self, any_type=False):
        is_number = self.rng.random() < 0.4
        return self.rng.choice(NUMBERS) if is_number else self.tensor(any_type)

    def mask(self, x):
        return self.rng.choice(COMPARISONS)(x, self.operand(any_type=True))

    def arithmetic(self, x):
        op = self.rng.choice(
            [operator.add, operator.sub, operator.mul, operator.truediv]
        )
        return op(*self.rng.sample([x, self.operand()], 2))

    def choice(self, x):
        low, high = sorted(self.rng.sample(NUMBERS[:-1], 2))
        return self.rng.choice(
            [
                lambda: torch.where(self.mask(x), x, self.tensor()),
                lambda: torch.where(self.mask(x), low, x),
                lambda: x.masked_fill(self.mask(x), high),
                lambda: x * self.mask(x),
                lambda: x.clamp(low, high),
                lambda: x.clamp_min(low),
                lambda: x.clamp_max(high),
                # PyTorch may give either of two zeros.
                lambda: torch.maximum(x, self.tensor()) + 0,
                lambda: torch.minimum(x, self.tensor()) + 0,
            ]
        )()

    def unary(self, x):
        return self.rng.choice(
            [
                *(torch.neg, torch.abs, torch.relu, torch.reciprocal, torch.square),
                *(functional.relu6, functional.hardsigmoid, functional.hardswish),
                lambda x: x**3,
                lambda x: functional.leaky_relu(x, 0.1),
                *[lambda x: x.to(self.rng.choice(self.types))] * 4,
            ]
        )(x)

    def gradient(self, x):
        alike = [y for y in self.others if (y.dtype, y.dim()) == (x.dtype, 2)]
        g, y = self.rng.sample([x, alike[0]], 2)
        return self.rng.choice(
            [
                lambda: aten.threshold_backward(g, y, self.rng.choice(NUMBERS)),
                lambda: aten.leaky_relu_backward(g, y, 0.1, False),
                lambda: aten.hardsigmoid_backward(g, y),
                lambda: aten.sigmoid_backward(g, y),
            ]
        )()


def check(seed, device="cpu", target=None):
    epilogue = Epilogue(seed)
    inputs = [x.to(device) for x in epilogue.inputs]
    module = make_fx(lambda *x: epilogue(*x), tracing_mode="fake")(*inputs)
    lowering = Lowering(module, Options(target))
    report = lowering.report("inference")
    assert {left.op for left in report.left} <= {"scalar_tensor"}, report
    # oneDNN flushes the subnormals of bf16.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        expected = epilogue(*inputs)
    for ours, eager in zip(lowering.runner()(inputs), expected, strict=True):
        assert ours.dtype == eager.dtype
        is_same = (ours == eager) & (ours.signbit() == eager.signbit())
        wrong = ~(is_same | (ours.isnan() & eager.isnan()))
        assert not wrong.any(), (
            f"{ours[wrong][:4].tolist()}, not {eager[wrong][:4].tolist()}, in"
            f"\n{module.print_readable(print_output=False)}"
        )


if __name__ == "__main__":
    count, failures = int(sys.argv[1]), 0
    for seed in range(count):
        try:
            check(seed, "cuda")
        except AssertionError as error:
            failures += 1
            print(f"seed {seed}: {error}")
    print(f"{count - failures} of {count} epilogues give eager's bits")
    sys.exit(failures > 0)
