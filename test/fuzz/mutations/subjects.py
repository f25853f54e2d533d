"""The examples, at the least sizes at which their rules still fire, and at ragged ones."""

from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from frontend_support import EXAMPLES

from gpsimd_compiler.frontend.stand_in import nki_modules
from gpsimd_compiler.frontend.tracer import trace


@dataclass(eq=False)
class Subject:
    example: str
    sizes: dict
    """For `make_inputs`."""
    constants: dict = field(default_factory=dict)
    """In place of the file's own."""

    @cached_property
    def _file(self):
        path, namespace = EXAMPLES / f"{self.example}.py", {"__name__": self.example}
        with nki_modules():
            exec(compile(path.read_text(), str(path), "exec"), namespace)
        namespace.update(self.constants)
        return namespace

    @property
    def frozen(self):
        return tuple(self._file.get("FROZEN", ()))

    @property
    def ranges(self):
        return dict(self._file.get("RANGES", {}))

    @property
    def assume(self):
        return tuple(self._file.get("ASSUME", ()))

    def inputs(self, rng):
        return self._file["make_inputs"](rng, **self.sizes)

    @cached_property
    def module(self):
        """Shared, so edit a clone."""
        return trace(self._file["kernel"], self.inputs(np.random.default_rng(0)))


@cache
def subjects():
    """An example is listed as often as it is to be drawn."""
    lists = {"documents": 2048, "query_postings": 1500, "vocabulary": 64}
    hashed = {"context": 64, "vocabulary": 300, "compressed": 200}
    few_heads = {"HEADS": 1, "COLUMNS": 6}
    shard = {"shard_rows": 40, "hit_rate": 0.3}
    return (
        Subject("argsort", {"keys": 16, "experts": 5}),
        Subject("argsort", {"keys": 40}),
        Subject("bm25", lists | {"query_terms": 1}, {"LONG": 256}),
        Subject("bm25", lists | {"query_terms": 2}, {"LONG": 256}),
        Subject("dispatch_counts", {"tokens": 4, "top_k": 2, "experts": 8, "ranks": 2}),
        Subject("dispatch_counts", {"tokens": 31, "top_k": 3, "experts": 21, "ranks": 3}),
        Subject("gla_chunk", {"tokens": 128, "key_size": 3, "value_size": 5}),
        Subject("ngram_hash", hashed | {"sequences": 3, "rows": 3}, few_heads),
        Subject("paged_lookup", {"sequences": 2, "selected": 131, "pages": 33, "page_size": 8}),
        Subject("philox", {"lanes": 5}, {"ROUNDS": 1}),
        Subject("philox", {"lanes": 9}, {"ROUNDS": 2}),
        Subject("scatter_add", {"rows": 16, "width": 1, "indices": 7, "sequences": 1}),
        Subject("scatter_add", {"rows": 200, "width": 3, "indices": 131, "sequences": 2}),
        Subject("scatter_add", {"rows": 130, "width": 1, "indices": 256, "sequences": 1}),
        Subject("table_gather", shard | {"tokens": 5, "width": 4, "columns": 2}),
        Subject("table_gather", shard | {"tokens": 130, "width": 3, "columns": 3}),
    )
