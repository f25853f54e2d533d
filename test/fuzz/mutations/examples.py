"""The examples, at the least sizes at which their rules still fire, and at ragged ones."""

from dataclasses import dataclass, field
from functools import cached_property

from support.frontend import EXAMPLES
from support.regions import Case

from gpsimd_compiler.frontend.stand_in import nki_modules


@dataclass
class Example:
    name: str
    sizes: dict
    """For `make_inputs`."""
    constants: dict = field(default_factory=dict)
    """In place of the file's own."""

    @cached_property
    def _file(self):
        path, namespace = EXAMPLES / f"{self.name}.py", {"__name__": self.name}
        with nki_modules():
            exec(compile(path.read_text(), str(path), "exec"), namespace)
        namespace.update(self.constants)
        return namespace

    def case(self, rng):
        file = self._file
        promises = (file.get("FROZEN", ()), file.get("RANGES", {}), file.get("ASSUME", ()))
        return Case(file["kernel"], file["make_inputs"](rng, **self.sizes), *promises)


_LISTS = {"documents": 2048, "query_postings": 1500, "vocabulary": 64}
_HASHED = {"context": 64, "vocabulary": 300, "compressed": 200, "sequences": 3, "rows": 3}
_MODULE = {"width": 256, "features": 8, "column_rows": 30, "rank": 1}
_ONE_HEAD = {"HEADS": 1, "COLUMNS": 6}
_SHARD = {"shard_rows": 40, "hit_rate": 0.3}

SIZED = (
    Example("argsort", {"keys": 16, "experts": 5}),
    Example("argsort", {"keys": 40}),
    Example("bm25", _LISTS | {"query_terms": 1}, {"LONG": 256}),
    Example("bm25", _LISTS | {"query_terms": 2}, {"LONG": 256}),
    Example("dispatch_counts", {"tokens": 4, "top_k": 2, "experts": 8, "ranks": 2}),
    Example("dispatch_counts", {"tokens": 31, "top_k": 3, "experts": 21, "ranks": 3}),
    Example("engram", _HASHED | _MODULE, _ONE_HEAD | {"STREAMS": 1, "RANKS": 4}),
    Example("gla_chunk", {"tokens": 128, "key_size": 3, "value_size": 5}),
    Example("ngram_hash", _HASHED, _ONE_HEAD),
    Example("paged_lookup", {"sequences": 2, "selected": 131, "pages": 33, "page_size": 8}),
    Example("philox", {"lanes": 5}, {"ROUNDS": 2}),
    Example("scatter_add", {"rows": 16, "width": 1, "indices": 7, "sequences": 1}),
    Example("scatter_add", {"rows": 200, "width": 3, "indices": 131, "sequences": 2}),
    Example("scatter_add", {"rows": 130, "width": 1, "indices": 256, "sequences": 1}),
    Example("table_gather", _SHARD | {"tokens": 5, "width": 4, "columns": 2}),
    Example("table_gather", _SHARD | {"tokens": 130, "width": 3, "columns": 3}),
)
