"""What the backend took from a graph, and why it left the rest."""

import contextlib
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from .._plan import Plan

log = logging.getLogger("gemcut")

# Not a context variable, because PyTorch compiles backward graphs on its own threads.
_recorders: dict[object, list["Report"]] = {}


@dataclass(frozen=True)
class Taken:
    """A GEMM, a convolution or attention, and the ops that run in its kernel."""

    node: str
    product: str
    tail: tuple[str, ...]
    plan: Plan


@dataclass(frozen=True)
class Left:
    """An op that PyTorch runs. Views compute nothing, and are not listed."""

    node: str
    op: str
    reason: str
    is_product: bool


@dataclass(frozen=True)
class Report:
    graph: str  # "inference", "forward" or "backward"
    taken: tuple[Taken, ...]
    left: tuple[Left, ...]

    def __str__(self) -> str:
        lines = Counter(
            [f"took {', '.join((each.product, *each.tail))}" for each in self.taken]
            + [f"left {each.op}: {each.reason}" for each in self.left]
        )
        heading = f"{self.graph} graph: {len(self.taken)} taken, {len(self.left)} left"
        return "\n".join([heading, *(f"{n:4} x {text}" for text, n in lines.items())])


@contextlib.contextmanager
def record_reports() -> Iterator[list[Report]]:
    """Gives a list that receives a report for each graph that is compiled meanwhile."""
    key = object()
    _recorders[key] = []
    try:
        yield _recorders[key]
    finally:
        del _recorders[key]


def publish(report: Report) -> None:
    # As text, or a handler that keeps its records would keep the kernels loaded.
    log.info("%s", str(report))
    for reports in list(_recorders.values()):
        reports.append(report)
