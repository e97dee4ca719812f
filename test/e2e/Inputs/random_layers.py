"""Prints seeded layers whose schedules ask for one feature: FEATURE SEED COUNT."""

import random
import sys


def patch(rng: random.Random) -> str:
    rank, taps = rng.choice((1, 2, 2, 3)), rng.choice((2, 3, 3, 4, 5))
    taps = min(taps, 3) if rank == 3 else taps
    c = rng.choice((3, 8, 20, 24))
    least, most = (20, 40) if rank == 1 else (taps + 3, 14)
    sizes = "x".join(str(rng.randint(least, most)) for _ in range(rank))
    direction = rng.choice(("fwd", "bwd-data", "bwd-weight"))
    stride = 1 if direction == "bwd-data" else rng.choice((1, 2))
    shape = rng.choice(("1x4", "1x2") if rank == 1 else ("2x2", "2x4", "4x2"))
    return (
        f"conv --n 3 --c {c} --k {c} --groups {c} --input {sizes} "
        f"--filter {'x'.join([str(taps)] * rank)} --stride {stride} "
        f"--pad {rng.randint(0, taps // 2)} --dir {direction} "
        f"--type {rng.choice(('f16', 'bf16', 'f32'))} "
        f"--layout {rng.choice(('nhwc', 'nchw'))} --schedule patch={shape}"
    )


def halo(rng: random.Random) -> str:
    taps, dilation, pad = rng.randint(2, 5), rng.choice((1, 1, 2, 3)), rng.randint(0, 2)
    width = rng.choice((32, 48, 64, 80)) + (taps - 1) * dilation - 2 * pad
    groups = rng.choice((1, 1, 2))
    return (
        f"conv --n {rng.randint(1, 3)} --c {groups * 8 * rng.randint(3, 10)} "
        f"--k {groups * 8 * rng.randint(3, 10)} --groups {groups} "
        f"--input {rng.randint(4, 6)}x{width} --filter {rng.randint(1, 3)}x{taps} "
        f"--dilation 1x{dilation} --pad 1x{pad} --dir bwd-weight --schedule halo=on"
    )


def resident(rng: random.Random) -> str:
    steps, width = rng.randint(1, 3), rng.choice((32, 48, 64))
    long, short = 8 * rng.randint(130, 180), rng.choice((width, 2 * width)) - 8
    m, n = rng.choice(((long, short), (56, long)))
    return (
        f"gemm --m {m} --n {n} --k {32 * steps - rng.choice((0, 8))} "
        f"{rng.choice(('', '--trans-b', '--trans-a'))} --schedule tile=64x{width}x32,"
        f"waves=1x1,stages={steps * rng.randint(2, 3)},teams={rng.randint(1, 2)},"
        "group=1,split=1"
    )


feature, seed, count = sys.argv[1:]
generator = random.Random(int(seed))
for _ in range(int(count)):
    print({"patch": patch, "halo": halo, "resident": resident}[feature](generator))
