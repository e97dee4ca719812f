"""The backend behind `torch.compile(model, backend="gemcut")`.

It takes each GEMM and convolution of PyTorch's forward and backward graphs, with the
elementwise ops behind it, and each fused attention. It leaves the rest to Inductor.
"""

from . import _ops  # noqa: F401 - It registers the ops, which saved programs name.
from ._backend import backend
from ._quantized import QuantizedLinear
from ._report import Left, Report, Taken, record_reports

__all__ = ["Left", "QuantizedLinear", "Report", "Taken", "backend", "record_reports"]
