"""Our own cases for AWS's public kernels, which are imported from where they are installed."""

from corpus import (  # noqa: F401
    examples,
    indexing,
    layers,
)
from corpus.case import CASES

__all__ = ["CASES"]
