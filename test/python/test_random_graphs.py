"""Random mixtures of GEMMs, views and elementwise ops, against eager."""

import os
import random

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

import random_epilogues
from gemcut.torch._lowering import Lowering
from gemcut.torch._plans import Options
from helpers import compile_afresh

GRAPHS = int(os.environ.get("GEMCUT_GRAPHS", 20))


class Program:
    """Does the same on each run. Its data are whole numbers, so results are exact."""

    def __init__(self, seed):
        self.seed = seed

    def __call__(self, pool):
        self.rng, self.pool = random.Random(self.seed), pool
        values = [self.product(self.operand(*self.rng.choices([1, 2, 4, 6], k=3)))]
        steps = [self.product, self.view, self.view, self.elementwise, self.elementwise]
        for _ in range(self.rng.randint(3, 9)):
            self.values = values
            x = values[-1] if self.rng.random() < 0.8 else self.rng.choice(values)
            values.append(self.rng.choice(steps)(x))
        return [x for x in values[:-1] if self.rng.random() < 0.2] + values[-1:]

    def shuffled(self, count):
        return self.rng.sample(range(count), count)

    def operand(self, *shape):
        """A view of the pool, with its dimensions stored in any order."""
        order, start = self.shuffled(len(shape)), self.rng.choice([0, 0, 1, 4])
        stored = self.pool[start : start + torch.Size(shape).numel()]
        stored = stored.view([shape[i] for i in order])
        return stored.permute([order.index(i) for i in range(len(shape))])

    def product(self, x):
        k = self.rng.choice([1, 2, 4])
        if x.dim() in (3, 4) and self.rng.random() < 0.6:
            conv = getattr(functional, f"conv{x.dim() - 2}d")
            filters = (
                self.operand(k, x.shape[1], *[n] * (x.dim() - 2)) for n in (1, 3)
            )
            branches = [conv(x, w, padding="same").clamp(-8, 8) for w in filters]
            return torch.cat(branches, self.rng.randrange(x.dim()))
        return (x @ self.operand(x.shape[-1], k)).clamp(-8, 8)

    def view(self, x):
        dimension = self.rng.randrange(x.dim())
        halves = (2, -1) if x.shape[dimension] % 2 == 0 else (1, -1)
        return self.rng.choice(
            [
                lambda: x.permute(self.shuffled(x.dim())),
                lambda: x.transpose(dimension, -1).contiguous(),
                lambda: x.unflatten(dimension, halves),
                lambda: x.flatten(dimension),
                lambda: x.narrow(dimension, x.shape[dimension] // 2, 1),
            ]
        )()

    def elementwise(self, x):
        sizes = [self.rng.choice([1, size]) for size in x.shape]
        others = [self.operand(*sizes), *(y for y in self.values if y.shape == x.shape)]
        return self.rng.choice([torch.sub, torch.maximum])(x, self.rng.choice(others))


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_a_random_graph_matches_eager(seed):
    torch.manual_seed(seed)
    program, pool = Program(seed), torch.randint(-2, 3, (1 << 14,)).float()
    lowering = Lowering(
        make_fx(lambda x: program(x), tracing_mode="fake")(pool), Options()
    )
    assert not any(left.is_product for left in lowering.report("inference").left)
    torch.testing.assert_close(lowering.runner()([pool]), program(pool), rtol=0, atol=0)


@pytest.mark.parametrize("seed", range(GRAPHS // 2))
def test_layouts_that_are_chosen_for_inductor_do_not_show(seed, interpreted_rest):
    torch.manual_seed(seed)
    program, pool = Program(seed), torch.randint(-2, 3, (1 << 14,)).float()
    traced = make_fx(lambda x: program(x), tracing_mode="fake")(pool)
    compiled = compile_afresh(traced, options={"rest": "inductor"})
    pool.requires_grad_(seed % 2 == 1)
    found, expected = compiled(pool), traced(pool)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    for ours, eagers in zip(found, expected, strict=True):
        assert ours.is_contiguous() == eagers.is_contiguous()
    if pool.requires_grad:
        seeds = [torch.randint_like(x, -2, 3) for x in expected]
        gradients = (torch.autograd.grad(x, pool, seeds) for x in (found, expected))
        torch.testing.assert_close(*gradients)


# The three named seeds meet rewrites of LLVM's; see lib/Target/LlvmFaults.h.
@pytest.mark.parametrize("seed", sorted({*range(2 * GRAPHS), 161, 249, 1146}))
def test_a_random_epilogue_decides_as_eager_does(seed):
    # RDNA 3's matrix units flush the subnormals of bf16.
    is_bf16 = random_epilogues.Epilogue(seed).inputs[0].dtype == torch.bfloat16
    targets = ("gfx942", "gfx950", "gfx1201" if is_bf16 else "gfx1100")
    random_epilogues.check(seed, target=targets[seed % 3])
