"""Times a model's steps on a GPU: as plain calls, and as replays of a graph."""

import math
import statistics
import time
from collections.abc import Callable, Mapping

import torch

from bench.models.accuracy import Results

ROUNDS = 9
SAMPLE_MS = 10

Step = Callable[[], Results]


def first_call_seconds(step: Step) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    step()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def capture(name: str, step: Step) -> Callable[[], object]:
    # Libraries allocate for each stream, so the capture's is warmed up too.
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            expected = step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        outputs = step()

    # A kernel that escaped the capture would make the replay look fast.
    for output in outputs.values():
        output.fill_(math.nan)
    graph.replay()
    found, wanted = (
        torch.cat([x.float().flatten() for x in results.values()])
        for results in (outputs, expected)
    )
    if not (found - wanted).norm() <= 0.05 * wanted.norm():
        raise RuntimeError(f"{name}: the graph's results differ from a call's")
    return graph.replay


def _sample_ms(run: Callable[[], object], count: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(count):
        run()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / count


def median_ms(runs: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """The order reverses every round, so that a drifting clock favours none."""
    counts = {x: math.ceil(SAMPLE_MS / _sample_ms(run, 2)) for x, run in runs.items()}
    samples: dict[str, list[float]] = {name: [] for name in runs}
    for number in range(ROUNDS):
        for name in list(runs)[:: -1 if number % 2 else 1]:
            samples[name].append(_sample_ms(runs[name], counts[name]))
    return {name: statistics.median(times) for name, times in samples.items()}


def kernel_times(replay: Callable[[], object]) -> dict[str, tuple[int, float]]:
    """Each kernel's launches and microseconds, the slowest first.

    A kernel that starts early counts from the end of the one before it.
    """
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        replay()
        torch.cuda.synchronize()
    times: dict[str, tuple[int, float]] = {}
    kernels = [x for x in profile.events() if x.device_type.name == "CUDA"]
    done = -math.inf
    for kernel in sorted(kernels, key=lambda x: x.time_range.end):
        count, total = times.get(kernel.name, (0, 0))
        start, done = max(done, kernel.time_range.start), kernel.time_range.end
        times[kernel.name] = count + 1, round(total + done - start, 1)
    return dict(sorted(times.items(), key=lambda each: -each[1][1]))
