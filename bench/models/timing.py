"""Times models on a GPU, each as the replay of a captured graph."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from bench.models.accuracy import named_outputs

ROUNDS = 15
SAMPLE_MS = 10


@dataclass(frozen=True)
class Timing:
    replay_ms: float
    first_call_s: float


class _Captured:
    def __init__(self, name: str, model: Callable[..., Tensor], x: Tensor) -> None:
        torch.cuda.synchronize()
        start = time.perf_counter()
        model(x)
        torch.cuda.synchronize()
        self.first_call_s = time.perf_counter() - start

        # Libraries allocate for each stream, so the capture's is warmed up too.
        stream = torch.cuda.Stream()
        with torch.cuda.stream(stream):
            for _ in range(3):
                expected = named_outputs(model(x))
        torch.cuda.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.outputs = named_outputs(model(x))

        # A kernel that escaped the capture would make the replay look fast.
        for output in self.outputs.values():
            output.fill_(math.nan)
        self.graph.replay()
        for key, output in self.outputs.items():
            difference = (output.float() - expected[key].float()).norm()
            if not difference <= 0.05 * expected[key].float().norm():
                raise RuntimeError(f"{name}: the graph's {key} differs from a call's")
        self.replays = math.ceil(SAMPLE_MS / self.sample_ms(3))

    def sample_ms(self, replays: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(replays):
            self.graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / replays


def time_in_turns(
    models: Mapping[str, Callable[..., Tensor]], x: Tensor
) -> dict[str, Timing]:
    """The order reverses every round, so that a drifting clock favours none."""
    with torch.no_grad():
        captured = {name: _Captured(name, model, x) for name, model in models.items()}
    samples: dict[str, list[float]] = {name: [] for name in models}
    for number in range(ROUNDS):
        for name in list(models)[:: -1 if number % 2 else 1]:
            samples[name].append(captured[name].sample_ms(captured[name].replays))
    return {
        name: Timing(statistics.median(samples[name]), captured[name].first_call_s)
        for name in models
    }
