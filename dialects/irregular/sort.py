from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from xdsl.irdl import irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.idiom import IdiomOp
from gpsimd_compiler.dtypes import DType

ROUND = 8
MOST_KEYS = 16384
EXCHANGE_PITCH = 264
"""What each of the eight cores has in `counts`."""


class SortResult(StrEnum):
    values = "values"
    """The keys of the first `count` ranks."""
    places = "places"
    """Their positions, as `nc_find_index8` gives them."""
    claims = "claims"
    """Likewise, with each run of equal keys reversed within each eight: `nc_match_replace8`."""
    remaining = "remaining"
    """The keys in their old order, with `replacement` for the first `struck` ranks."""
    counts = "counts"
    ranking = "ranking"


WORKSPACE = (SortResult.counts.value, SortResult.ranking.value)
"""Outputs of any contents. With both all cores sort each row; with neither, each has its own."""


@dataclass(frozen=True)
class SortSettings:
    results: tuple[str, ...]
    count: int
    struck: int = 0
    replacement: int = 0
    """The bits of a float32."""
    expected_span: int = 2**32 - 1
    """How many steps lie between the keys of a row, once constant digits are dropped."""
    expected_distinct: int = MOST_KEYS
    expected_negative: bool = True

    @property
    def shares_rows(self) -> bool:
        return SortResult.counts in self.results

    def result_types(self, rows: int, keys: int) -> list[nki.TensorType]:
        types: dict[str, tuple[DType, tuple[int, int]]] = {
            SortResult.values: (DType.float32, (rows, self.count)),
            SortResult.places: (DType.uint16, (rows, self.count)),
            SortResult.claims: (DType.uint16, (rows, self.count)),
            SortResult.remaining: (DType.float32, (rows, keys)),
            SortResult.counts: (DType.uint32, (1, 8 * EXCHANGE_PITCH)),
            SortResult.ranking: (DType.uint16, (1, keys)),
        }
        return [nki.TensorType.of(*types[result]) for result in self.results]


@irdl_op_definition
class SortOp(IdiomOp):
    """Ranks the float32 keys of each row from the largest down, and equal ones by position.

    The two zeros are equal. A NaN lies beyond the infinity of its sign, by its bits. There is one
    output for each name in `results`: the first `count` keys (`values`), their positions as
    `nc_find_index8` (`places`) or `nc_match_replace8` (`claims`) gives them, and the keys in their
    old order with the first `struck` replaced (`remaining`). `counts` and `ranking` are workspace.
    """

    name = "irregular.sort"

    SETTINGS: ClassVar = SortSettings

    def verify_(self) -> None:
        super().verify_()
        settings: SortSettings = self.settings
        if [tile.dtype for tile in self.ins] != [DType.float32]:
            raise VerifyException("expected one input, of float32 keys")
        rows, keys = self.ins[0].shape
        if not ROUND <= keys <= MOST_KEYS:
            raise VerifyException(f"expected {ROUND} to {MOST_KEYS} keys in a row, found {keys}")
        if settings.count % ROUND or not ROUND <= settings.count <= keys:
            raise VerifyException(
                f"expected a multiple of {ROUND} up to {keys} as 'count', found {settings.count}"
            )
        for name, most in (
            ("struck", settings.count),
            ("replacement", 2**32 - 1),
            ("expected_span", 2**32 - 1),
            ("expected_distinct", MOST_KEYS),
        ):
            if not 0 <= (found := getattr(settings, name)) <= most:
                raise VerifyException(f"expected 0 to {most} as '{name}', found {found}")
        known = [result for result in SortResult if result in settings.results]
        if len(known) != len(settings.results) or set(known) <= set(WORKSPACE):
            raise VerifyException(
                f"expected distinct results out of {', '.join(SortResult)}, "
                f"found {settings.results}"
            )
        if len(set(known) & set(WORKSPACE)) == 1:
            raise VerifyException(f"expected both or neither of {' and '.join(WORKSPACE)}")
        if list(self.outs) != (types := settings.result_types(rows, keys)):
            raise VerifyException(f"expected the outputs ({', '.join(map(str, types))})")
