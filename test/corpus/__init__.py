"""Our own cases for AWS's public kernels, which are imported from where they are installed."""

from corpus import (  # noqa: F401
    attention,
    examples,
    experts,
    indexing,
    layers,
    projections,
    unevaluated,
)
from corpus.case import CASES

__all__ = ["CASES"]
