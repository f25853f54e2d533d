"""Times that He and Cong measured on a trn3 (arXiv:2611.11820 and its repository), in us.

They timed the kernels that the examples follow, not the examples themselves.
"""

from __future__ import annotations

from typing import NamedTuple


class Case(NamedTuple):
    example: str
    label: str
    sizes: dict[str, int]
    original: float
    hand_offloaded: float

    @property
    def name(self) -> str:
        return f"`{self.example}`, {self.label}"

    @property
    def gain(self) -> float:
        return self.original / self.hand_offloaded


HASHING = [
    Case("ngram_hash", "10 x 6", {"sequences": 10, "rows": 6}, 86.95, 48.45),
    Case("ngram_hash", "1 x 1024", {"sequences": 1, "rows": 1024}, 531.1, 449.7),
    Case("ngram_hash", "1 x 2048", {"sequences": 1, "rows": 2048}, 1055.6, 890.6),
]
RETRIEVAL = [
    Case("table_gather", "60 tokens", {"tokens": 60}, 62.1, 24.7),
    Case("table_gather", "1024 tokens", {"tokens": 1024}, 506.9, 102.4),
    Case("table_gather", "2048 tokens", {"tokens": 2048}, 980.5, 200.7),
]
ONE_LAYER = [
    Case("engram", "10 x 6", {"sequences": 10, "rows": 6}, 697.1, 681.0),
    Case("engram", "1 x 1024", {"sequences": 1, "rows": 1024}, 3362.9, 2968.9),
    Case("engram", "1 x 2048", {"sequences": 1, "rows": 2048}, 6766.4, 5926.4),
]
WHOLE_ENGRAM = [
    Case("engram", "10 x 6", {"sequences": 10, "rows": 6}, 1481.2, 1410.5),
    Case("engram", "1 x 1024", {"sequences": 1, "rows": 1024}, 7256.9, 6387.5),
    Case("engram", "1 x 2048", {"sequences": 1, "rows": 2048}, 14588.4, 12743.4),
]
"""Each is a sum: the hash and two layers."""
TABLE_5 = [
    Case("argsort", "1024 keys", {"keys": 1024}, 308.8, 47.1),
    Case("argsort", "4096 keys", {"keys": 4096}, 3847.7, 96.4),
    Case("scatter_add", "16384 indices", {}, 2054.1, 461.4),
    Case("bm25", "14.0K postings", {"query_postings": 14_000}, 810.8, 53.0),
    Case("bm25", "41.6K postings", {"query_postings": 41_600}, 1678.6, 79.9),
    Case("bm25", "137.3K postings", {"query_postings": 137_300}, 4784.3, 177.4),
]
ONLY_IN_REPOSITORY = [
    Case("argsort", "128 keys", {"keys": 128}, 17.4, 21.8),
    Case("dispatch_counts", "16 ranks", {"ranks": 16}, 25.0, 11.1),
    Case("dispatch_counts", "64 ranks", {"ranks": 64}, 74.3, 14.8),
    Case("paged_lookup", "32 x 2048", {}, 236.9, 259.3),
]
