"""Call sites as a plan describes them: our `plan.json`, or the paper's `sites.json`."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.json_files import Json, read_json, validated
from gpsimd_compiler.neff.sites import ResolvedSite, Tile
from gpsimd_compiler.plan_file import OPERATORS, Plan, injection_steps, marker_entries
from gpsimd_nki import protocol
from gpsimd_nki.protocol import Marker

Document = str | os.PathLike[str] | Mapping[str, Any]
"""A JSON file, or its contents."""

RESOLVED_VERSION = 1
_SCHEMA = Path(__file__).with_name("sites.schema.json")
_AGAIN = "compile the kernel again, and use the plan and the NEFF of that same compilation"


def load_document(document: Document, what: str) -> tuple[Any, str]:
    """Its contents, and a name for messages."""
    if isinstance(document, Mapping):
        return dict(cast(Json, document)), what
    return read_json(Path(document), what, "check the path and the order of the arguments"), str(
        document
    )


def checked(data: Any, definition: str, name: str, what: str) -> Json:
    schema = json.loads(_SCHEMA.read_text()) | {"$ref": f"#/$defs/{definition}"}
    return validated(data, schema, RESOLVED_VERSION, name, what, "check the order of the arguments")


class PlannedTile(NamedTuple):
    first_partition: int
    partitions: int
    elements: int
    dtype: DType

    @property
    def chunks(self) -> list[tuple[int, int]]:
        return protocol.chunks(self.first_partition, self.partitions)

    def __str__(self) -> str:
        return f"{self.dtype}[{self.partitions}, {self.elements}]"


@dataclass(frozen=True)
class PlannedSite:
    site: int
    kernel: str
    ins: tuple[PlannedTile, ...]
    outs: tuple[PlannedTile, ...]
    scratch: PlannedTile
    markers: tuple[Marker, ...]
    steps: list[Json]
    in_place: list[list[int]] | None
    """[input, output] for the arguments that may overlap. None if the plan cannot say."""
    needs_scratch: bool

    def action(self, tag: int) -> str:
        return next(step["action"] for step in self.steps if tag in step["markers"])

    def to_json(self) -> Json | None:
        """What a resolved site carries over from our plan."""
        if self.in_place is None:
            return None
        return {
            "markers": marker_entries(self.markers),
            "injection": self.steps,
            "in_place": self.in_place,
        }


class _Listed(NamedTuple):
    site: int
    kernel: str
    tiles: Sequence[Sequence[PlannedTile]]
    """Inputs, outputs, and the scratch tile alone."""
    stated: Mapping[str, Any] | None
    """The markers and steps, where the file has them."""
    needs_scratch: bool


def _altered(name: str, site: int, what: str) -> InputError:
    message = f"the plan of site {site} was altered: {what}"
    return InputError(message, where=SourceLine(name), fix=_AGAIN)


def _planned(listed: Sequence[_Listed], name: str) -> list[PlannedSite]:
    """Only the markers and steps that follow from a site's tiles are safe to act on."""
    outputs = {each.site: each.tiles[1] for each in listed}
    sites: list[PlannedSite] = []
    for number, kernel, (ins, outs, (scratch,)), stated, needs_scratch in listed:
        if scratch[1:] != (1, protocol.SCRATCH_WORDS, DType.int32):
            raise _altered(
                name, number, f"expected a scratch tile of int32[1, 256], found {scratch}"
            )
        try:
            sides = (ins, outs, outputs.get(number - 1, ()))
            markers = protocol.markers(number, *([tile.chunks for tile in side] for side in sides))
        except ValueError as error:
            raise _altered(name, number, str(error)) from None
        steps = injection_steps(markers, f"{kernel}__s{number}")
        if stated is not None and stated["markers"] != marker_entries(markers):
            raise _altered(
                name, number, "its markers are not those that gp.call emits for its tiles"
            )
        if stated is not None and stated["injection"] != steps:
            raise _altered(name, number, "its injection steps do not follow from its markers")
        in_place = stated.get("in_place", []) if stated is not None else None
        if not all(0 <= k < len(ins) and 0 <= j < len(outs) for k, j in in_place or ()):
            raise _altered(name, number, "'in_place' names an argument that the call does not have")
        tiles = ((*ins,), (*outs,), scratch)
        sites.append(
            PlannedSite(number, kernel, *tiles, (*markers,), steps, in_place, needs_scratch)
        )
    return sites


def _from_view(view: Json, name: str, site: int) -> PlannedTile:
    partitions, *free = view["shape"]
    tile = PlannedTile(view["partition_start"], partitions, math.prod(free), DType(view["dtype"]))
    is_inside = tile.first_partition + partitions <= protocol.PARTITIONS
    if not is_inside or [list(chunk) for chunk in tile.chunks] != view["chunks"]:
        raise _altered(name, site, f"the chunks {view['chunks']} do not suit a tile of {tile}")
    return tile


def _is_ours(data: object) -> bool:
    """Resolved sites have a format version too, but they name their NEFF."""
    if not isinstance(data, dict) or "neff" in data:
        return False
    return "format_version" in data or "generator" in data


def _our_plan(data: object, name: str, document: Document) -> Plan:
    """The C++ beside a plan may have been edited since, and now need scratch."""
    plan = Plan.of(data, name)
    if isinstance(document, Mapping) or not (cpp := Path(document).with_name(OPERATORS)).exists():
        return plan
    return plan.for_sources([cpp])


def read_plan(document: Document) -> list[PlannedSite]:
    data, name = load_document(document, "a plan")
    if is_ours := _is_ours(data):
        data = _our_plan(data, name, document).data
    else:
        data = checked(data, "sites", name, "a plan")
    listed: list[_Listed] = []
    for site in data["sites"]:
        number, sides = site["site"], (site["ins"], site["outs"], [site["scratch"]])
        if any(other.site == number for other in listed):
            raise _altered(name, number, "it is listed twice")
        if is_ours and site["entry"] != f"{site['kernel']}__s{number}":
            raise _altered(
                name, number, f"its entry '{site['entry']}' is not named after its operator"
            )
        tiles = [[_from_view(view, name, number) for view in side] for side in sides]
        stated, needs_scratch = (site, site.get("needs_scratch", True)) if is_ours else (None, True)
        listed.append(_Listed(number, site["kernel"], tiles, stated, needs_scratch))
    return _planned(listed, name)


def plan_behind(sites: Sequence[ResolvedSite], name: str) -> list[PlannedSite]:
    """The plan from which these sites must have been resolved."""

    def planned(tile: Tile) -> PlannedTile:
        return PlannedTile(tile.first_partition, tile.partitions, tile.elements, tile.dtype)

    listed = {
        site.site: _Listed(
            site.site,
            site.kernel,
            [[*map(planned, side)] for side in (site.ins, site.outs, [site.scratch])],
            site.planned,
            site.needs_scratch,
        )
        for site in sites
    }
    return _planned([*listed.values()], name)
