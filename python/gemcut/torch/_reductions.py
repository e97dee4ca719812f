"""The reductions that an epilogue may hold: sums, means and variances."""

import math
from dataclasses import dataclass
from typing import Any

from torch.fx import Graph, Node

from .._activations import clamp
from .._errors import BadInput
from .._scalars import Value, total
from .._types import Integers
from ._nodes import CASTS, arguments_of, aten, element_of, example_of

REDUCTIONS = {aten.sum.dim_IntList, aten.mean.dim, aten.var_mean.correction}


@dataclass(frozen=True)
class Reduction:
    """Of the tensor that `source` gives, over some of its `dimensions`."""

    node: Node
    source: Node
    dimensions: Integers

    @staticmethod
    def of(node: Node) -> "Reduction":
        source = node.all_input_nodes[0]
        rank = example_of(source).dim()
        given = arguments_of(node)["dim"] or range(rank)
        return Reduction(node, source, tuple(sorted({i % rank for i in given})))

    @property
    def example(self) -> Any:
        """The two results of `var_mean` are alike."""
        example = example_of(self.node)
        return example[0] if isinstance(example, tuple | list) else example

    def _count(self) -> int:
        count = math.prod(example_of(self.source).size(i) for i in self.dimensions)
        if not isinstance(count, int):
            raise BadInput("it averages over a symbolic size")
        return count

    def evaluate(self, x: Value, loops: Integers, is_on_chip: bool) -> list[Value]:
        """Each result. `is_on_chip` says that the terms can be gone over twice."""
        element = element_of(self.example.dtype)
        if not element.is_float or x.is_truth:
            raise BadInput("an epilogue adds up only real numbers")
        real = "f64" if element.bytes == 8 else "f32"
        x = x.converted(real)
        if example_of(self.source).dtype != self.example.dtype:
            x = x.converted(element.mlir).converted(real)
        results = [total(x, loops)]
        if self.node.target is not aten.sum.dim_IntList:
            results = [results[0] / self._count()]
        if self.node.target is aten.var_mean.correction:
            results.insert(0, self._variance(x, results[0], loops, is_on_chip))
        return [result.converted(element.mlir) for result in results]

    def _variance(
        self, x: Value, mean: Value, loops: Integers, is_on_chip: bool
    ) -> Value:
        correction, count = arguments_of(self.node)["correction"], self._count()
        freedom = count - (1 if correction is None else correction)
        if freedom <= 0:
            raise BadInput("its variance has no degree of freedom")
        if is_on_chip:
            deviation = x - mean
            return total(deviation * deviation, loops) / freedom
        # The subtraction cancels leading digits. For 16-bit terms, what f32 loses by
        # that is less than what their own rounding has lost.
        if not x.form.startswith("arith.extf"):
            raise BadInput("its terms have too many digits for a variance in one pass")
        return clamp(total(x * x, loops) - mean * mean * count, 0) / freedom


def widen_apart(graph: Graph) -> None:
    """Gives each reader of a widened tensor a cast of its own.

    An epilogue can then add up the wide values, and store only the narrow ones.
    """
    for node in [x for x in graph.nodes if x.target in CASTS]:
        if not any(user.target in REDUCTIONS for user in node.users):
            continue
        narrow, wide = (example_of(x) for x in (node.all_input_nodes[0], node))
        if wide.element_size() <= narrow.element_size():
            continue
        for user in sorted(node.users)[1:]:
            if user.op != "output" and not getattr(user.target, "is_view", False):
                with graph.inserting_before(user):
                    user.replace_input_with(node, graph.node_copy(node))
