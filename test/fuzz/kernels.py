"""Seeded random kernels. Most are small, so that many can be checked."""

import random
from dataclasses import dataclass, replace

from fuzz.carries import Carries
from fuzz.edges import Edges
from fuzz.movement import Movement
from fuzz.options import with_options
from fuzz.program import Program
from fuzz.tables import Tables
from fuzz.writing import DTYPES
from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.target import TRN3

_HEADER = "import nki.isa as nisa\nimport nki.language as nl\n\n\n"
_NARROW_FLOATS = ["float16", "bfloat16", "float8_e4m3", "float8_e4m3fn", "float8_e5m2", "tfloat32"]
_ANY_STEP = {
    "load": 2, "binary": 8, "scalar": 7, "bitvec": 7, "fused": 2, "convert": 3, "predicated": 2,
    "reduce": 2, "activation": 1, "fill": 1, "gather": 2, "scatter": 0.4, "round_trip": 0.7,
    "unliftable": 1.2, "shared": 1, "store": 1, "concatenate": 1.5,
}  # fmt: skip
_SLOW_DMAS = {"timing.indirect_issue_ns": 1e5}
_SMALL_STACK = {"limits.stack_bytes": TRN3.frame_bytes + 1024}
_CHEAP_COPIES = {"cycles.idma_submit": 1, "cycles.idma_per_kb": 4000}
"""With these two, even a small map is cut into blocks or chunks."""


@dataclass(frozen=True)
class Style:
    """Sequences are choices, and floats are probabilities."""

    opening: str
    """The first step."""
    steps: dict
    """The weight of each of the others."""
    length: tuple
    """The least and the most of those."""
    dtypes: list
    lanes: tuple = (1, 2, 3, 4, 8, 13, 64)
    heights: tuple = (1, 2, 5, 16, 32, 33, 64, 128)
    tiles: tuple = (1, 1, 2, 2, 3)
    oddness: tuple = (0, 0.1, 0.3, 0.6)
    """How often a view is strided, reinterpreted, partial, or at another partition."""
    wide: float = 0.1
    ragged: float = 0.4
    looping: float = 0.08
    priced: float = 0.2
    """Of `--offload auto`."""
    machines: tuple = ({}, {}, {}, _SMALL_STACK, _CHEAP_COPIES)


LARGE = Style("load", _ANY_STEP, (2, 16), DTYPES)
SMALL = replace(
    LARGE,
    steps=_ANY_STEP | {"dense": 0.7, "packed": 0.3, "in_place": 0.5, "across_partitions": 0.7},
    length=(2, 5),
    lanes=(1, 2, 3, 4, 8),
    heights=(1, 5, 16, 17, 32, 33, 64, 128),
    tiles=(1,) * 9 + (2,),
    wide=0.01,
    ragged=0.15,
    looping=0.02,
    priced=0.01,
)
_FOCUSED = replace(
    SMALL, length=(0, 1), lanes=(1, 1, 2, 3), heights=(9, 32, 50, 64), oddness=(0, 0, 0.1), wide=0
)
_LONG = replace(_FOCUSED, tiles=(1,), ragged=0.04, priced=0.15)
_TABLES = replace(
    _FOCUSED,
    dtypes=[*DTYPES, "bfloat16", "float16", "float8_e4m3"],
    heights=(3, 9, 32, 33, 64, 128),
    machines=({}, _SLOW_DMAS, _SLOW_DMAS),
)
STYLES = {
    "small": (20, SMALL),
    "large": (2, LARGE),
    "tiles": (6, replace(_FOCUSED, opening="in_place", heights=(2, 16, 128), tiles=(2, 2, 3, 4))),
    "offsets": (3, replace(_FOCUSED, opening="at_run_time")),
    "every dtype": (5, replace(SMALL, length=(3, 6), dtypes=DTYPES + _NARROW_FLOATS)),
    "edges": (14, replace(_FOCUSED, opening="edge_chain")),
    "thresholds": (10, replace(_FOCUSED, opening="thresholds", length=(0, 0))),
    "bit fields": (4, replace(_FOCUSED, opening="bit_fields")),
    "division": (9, replace(_FOCUSED, opening="division", priced=0.05)),
    "long division": (2, replace(_LONG, opening="long_division", priced=0.3)),
    "widest division": (2, replace(_LONG, opening="widest_division", length=(0, 0))),
    "rejoined": (3, replace(_FOCUSED, opening="rejoined")),
    "carries": (6, replace(_LONG, opening="carry_chain", length=(0, 0), priced=0.02)),
    "limbs": (4, replace(_LONG, opening="limbs")),
    "gathers": (6, replace(_TABLES, opening="gather_chain", priced=0.1)),
    "traffic": (11, replace(_TABLES, opening="table_traffic", length=(0, 0))),
    "products": (4, replace(_FOCUSED, opening="product_table", priced=0.05)),
}
"""With their weights."""


class RandomKernel(Edges, Carries, Tables, Movement):
    def __init__(self, seed, style=LARGE):
        super().__init__(seed, style)
        getattr(self, style.opening)()
        count = self.random.randint(*style.length)
        for step in self.random.choices([*style.steps], [*style.steps.values()], k=count):
            getattr(self, step)()
        unread = [tile for tile in self.tiles[:-1] if tile.name not in self._read]
        others = self.random.choices(self.tiles, k=self.pick([0, 0, 1, 3] if count > 1 else [0]))
        for tile in (self.tiles[-1], *(tile for tile in unread if self.chance(0.8)), *others):
            self.store(tile)
        if self.chance(style.looping):
            self.loop()

    def program(self):
        promises = tuple(self.frozen), self.ranges, tuple(self.assume)
        return Program(_HEADER + self.source(), self.inputs, *promises)

    def case(self):
        return self.program().case()


def program(seed, style=None):
    draw = random.Random(f"options {seed}")
    weights, styles = zip(*STYLES.values(), strict=True)
    style = style or draw.choices(styles, weights)[0]
    made = RandomKernel(seed, style).program()
    assume = (*made.assume, *[Assumption.MASKED_IS_ZERO.value] * (draw.random() < 0.6))
    made = replace(made, assume=assume, machine=draw.choice(style.machines))
    return with_options(made, seed, style.priced)
