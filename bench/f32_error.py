#!/usr/bin/env python3
"""Holds f32 GEMMs in pieces of bf16, and by FMAs, against PyTorch in f64."""

import sys
from collections.abc import Callable

import torch

import gemcut

SIDE = 256
# Each k, with the longest step that it allows.
STEPS = {256: 32, 512: 64, 1024: 64, 16384: 64}


def spread(x: torch.Tensor, octaves: int) -> torch.Tensor:
    return x * torch.exp2(torch.empty_like(x).uniform_(-octaves, octaves))


def spoil(x: torch.Tensor) -> torch.Tensor:
    x[3, 5], x[7, 9], x[11, 2], x[11, 70] = torch.inf, torch.nan, torch.inf, -torch.inf
    return x


Change = Callable[[torch.Tensor], torch.Tensor]
# What becomes of normal random numbers, in A and in B.
DATA: dict[str, tuple[Change, Change]] = {
    "Normal": (torch.clone, torch.clone),
    "Positive": (torch.abs, torch.abs),
    "Over 80 octaves": (lambda a: spread(a, 40), lambda b: spread(b, 40)),
    "Subnormal by huge": (lambda a: a * 2.0**-135, lambda b: b * 2.0**120),
    "Sums near overflow": (lambda a: a * 2.0**58, lambda b: b * 2.0**58),
    "Infinities and NaNs": (spoil, torch.clone),
}


def errors_of(a: torch.Tensor, b: torch.Tensor, schedule: str) -> tuple[float, float]:
    """The mean and the worst, in units of 2^-24 of the sum of the magnitudes."""
    problem = f"gemm --m {SIDE} --n {SIDE} --k {a.shape[1]} --trans-b --type f32"
    result = torch.empty(SIDE, SIDE, device=a.device)
    gemcut.compile(problem, target="sm_90", schedule=schedule)(a, b, result)
    exact, scale = a.double() @ b.double().T, a.double().abs() @ b.double().abs().T
    finite = exact.isfinite()
    torch.testing.assert_close(result.double()[~finite], exact[~finite], equal_nan=True)
    errors = ((result - exact).abs() / scale)[finite] * 2**24
    return float(errors.mean()), float(errors.max())


def main() -> int:
    torch.manual_seed(0)
    print("| Data | k | Pieces | FMAs |")
    for name, changes in DATA.items():
        for depth, step in STEPS.items():
            a, b = (f(torch.randn(SIDE, depth, device="cuda")) for f in changes)
            schedules = f"repack=pieces,tile=64x64x{step}", "mma=fma_f32"
            errors = (errors_of(a, b, f"{s},split=1") for s in schedules)
            cells = (f"{mean:.2f}, worst {worst:.2f}" for mean, worst in errors)
            print(f"| {name} | {depth} |", " | ".join(cells), "|")
    return 0


if __name__ == "__main__":
    sys.exit(main())
