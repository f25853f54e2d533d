"""Keeps Python's cycle collector out of the way of a compilation."""

from __future__ import annotations

import gc
from collections.abc import Generator
from contextlib import contextmanager

_YOUNG_OBJECTS, _YOUNG_COLLECTIONS = 100_000, 200


@contextmanager
def rarely_collecting() -> Generator[None]:
    """The IR is a large graph that lives to the end, so each part is looked at only once."""
    before = gc.get_threshold()
    gc.set_threshold(_YOUNG_OBJECTS, _YOUNG_COLLECTIONS, before[2])
    try:
        yield
    finally:
        gc.set_threshold(*before)
