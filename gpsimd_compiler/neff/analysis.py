"""Finding a plan's markers in a NEFF, and reading each tile's address off them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.neff.markers import Found, marker_groups
from gpsimd_compiler.neff.package import Neff, Subgraph
from gpsimd_compiler.neff.planned import PlannedSite, PlannedTile
from gpsimd_compiler.neff.resolved import Resolved
from gpsimd_compiler.neff.sites import ResolvedSite, Tile
from gpsimd_compiler.neff.slots import Opcode, Slot
from gpsimd_compiler.target import DTYPE_CODES, TRN3
from gpsimd_nki import protocol
from gpsimd_nki.protocol import Marker, Role

_ADDRESS_FLAGS = 0xE0 << 24
_DTYPES = {code: dtype for dtype, code in DTYPE_CODES.items()}
_STALE = "use the plan and the NEFF of one and the same compilation"


class _Mismatch(Exception):
    """The NEFF is not what the plan describes."""

    def __init__(self, message: str, fix: str = _STALE) -> None:
        super().__init__(message)
        self.fix = fix


def _name(marker: Marker) -> str:
    role = marker.role.name.lower()
    is_numbered = marker.role in (Role.TOUCH, Role.CHAIN, Role.JOIN, Role.ORDER)
    return f"{role} marker" + (f" of argument {marker.arg}, chunk {marker.chunk}" * is_numbered)


def _merged(dims: Sequence[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    listed = list(dims)
    while len(listed) > 1 and listed[-1][1] == 1:
        listed.pop()
    merged = listed[:1]
    for step, count in listed[1:]:
        if step == merged[-1][0] * merged[-1][1]:
            merged[-1] = (merged[-1][0], merged[-1][1] * count)
        else:
            merged.append((step, count))
    return tuple(merged)


def _destination(slot: Slot, index: int) -> Tile:
    address = slot.field(48, "I")
    if address & _ADDRESS_FLAGS:
        raise _Mismatch(
            f"H9: the marker in slot {index} takes its address or shape from a register",
            "give gp.call tiles at fixed addresses",
        )
    if (dtype := _DTYPES.get(slot[33])) is None:
        raise _Mismatch(f"the marker in slot {index} writes elements of type code {slot[33]}")
    partition, offset = divmod(address, TRN3.sbuf_partition_bytes)
    dims = [(slot.field(52 + 2 * axis, "h"), slot.field(58 + 2 * axis, "H")) for axis in range(3)]
    reaches = [step * (count - 1) * dtype.size for step, count in dims]
    first, last = (offset + sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
    is_inside = first >= 0 and last + dtype.size <= TRN3.sbuf_partition_bytes
    if not is_inside or partition + slot[34] > TRN3.partitions:
        raise _Mismatch(f"the marker in slot {index} writes outside SBUF")
    return Tile(partition, slot[34], offset, dtype, _merged(dims))


def _tile(planned: PlannedTile, label: str, slots: Sequence[tuple[Slot, int]]) -> Tile:
    """The tile whose chunks these markers write."""
    chunks, pieces = planned.chunks, [_destination(*each) for each in slots]
    first = pieces[0].first_partition - chunks[0][0]
    for (start, size), piece, (_, index) in zip(chunks, pieces, slots, strict=True):
        if (piece.partitions, piece.elements, piece.dtype) != (
            size,
            planned.elements,
            planned.dtype,
        ):
            raise _Mismatch(
                f"expected {label} to be {planned}, with a chunk of {size} partitions "
                f"in slot {index}, found {piece}"
            )
        if piece != replace(pieces[0], first_partition=first + start, partitions=size):
            raise _Mismatch(
                f"the chunks of {label} do not make one tile: {pieces[0]}, then {piece}"
            )
    return replace(pieces[0], first_partition=first, partitions=planned.partitions)


def _slots_by_tag(planned: PlannedSite, group: Sequence[Found]) -> dict[int, int]:
    slots: dict[int, int] = {}
    for index, marker in ((found.index, found.marker) for found in group):
        if marker not in planned.markers:
            raise _Mismatch(f"slot {index} is a {_name(marker)}, which the plan does not have")
        if marker.tag in slots:
            raise _Mismatch(f"the {_name(marker)} is in slots {slots[marker.tag]} and {index}")
        slots[marker.tag] = index
    for marker in planned.markers:
        if marker.tag not in slots and marker.role is not Role.ORDER:
            unread = (
                "read every output after the call, or the compiler drops its marker; otherwise "
            )
            raise _Mismatch(
                f"the {_name(marker)} is missing", unread * (marker.role is Role.JOIN) + _STALE
            )
    return slots


def _resolve(planned: PlannedSite, group: Sequence[Found], subgraph: Subgraph) -> ResolvedSite:
    slots, pool = _slots_by_tag(planned, group), subgraph.streams["pool"]

    def tile(role: Role, arg: int, wanted: PlannedTile, label: str) -> Tile:
        tags = (protocol.tag(planned.site, role, arg, chunk) for chunk in range(len(wanted.chunks)))
        return _tile(wanted, label, [(pool[slots[tag]], slots[tag]) for tag in tags])

    effective = (Role.TOUCH, Role.FILL, Role.JOIN)
    return ResolvedSite(
        site=planned.site,
        kernel=planned.kernel,
        ins=tuple(tile(Role.TOUCH, n, each, f"input {n}") for n, each in enumerate(planned.ins)),
        outs=tuple(tile(Role.JOIN, n, each, f"output {n}") for n, each in enumerate(planned.outs)),
        scratch=tile(Role.FILL, 0, planned.scratch, "the scratch tile"),
        markers=tuple(found.index for found in group),
        effective=tuple(found.index for found in group if found.marker.role in effective),
        subgraph=subgraph.name,
        planned=planned.to_json(),
        needs_scratch=planned.needs_scratch,
    )


def _sites_of(
    neff: Neff, subgraph: Subgraph, plan: Mapping[int, PlannedSite]
) -> list[ResolvedSite]:
    sites: dict[int, ResolvedSite] = {}
    for group in marker_groups(subgraph.streams["pool"]):
        number = group[0].site
        try:
            if number not in plan:
                raise _Mismatch(
                    f"its markers start in slot {group[0].index}, but the plan lacks it"
                )
            if number in sites:
                raise _Mismatch(f"its tags occur again, from slot {group[0].index} on")
            sites[number] = _resolve(plan[number], group, subgraph)
        except _Mismatch as error:
            message = f"{subgraph.name}, site {number}: {error}"
            raise InputError(message, where=SourceLine(neff.name), fix=error.fix) from None
    return [sites[number] for number in sorted(sites)]


def expect_not_injected(neff: Neff) -> None:
    for subgraph in neff.subgraphs:
        has_call = any(slot.opcode == Opcode.KERNEL_CALL for slot in subgraph.streams["pool"])
        if has_call or subgraph.kernels is not None:
            raise InputError(
                f"H10: {subgraph.name} is already injected: it has a KERNEL_CALL or a kernel list",
                where=SourceLine(neff.name),
                fix="start again from the NEFF that AWS's compiler wrote",
            )


def find_sites(neff: Neff, plan: Sequence[PlannedSite]) -> Resolved:
    """Each site of the plan must be in at least one subgraph, and no other site in any."""
    expect_not_injected(neff)
    by_number = {planned.site: planned for planned in plan}
    sites = [site for subgraph in neff.subgraphs for site in _sites_of(neff, subgraph, by_number)]
    for number in sorted(by_number.keys() - {site.site for site in sites}):
        raise InputError(
            f"expected the markers of site {number} ({by_number[number].kernel}), found none",
            where=SourceLine(neff.name),
            fix=_STALE,
        )
    return Resolved(tuple(sites), os.path.abspath(neff.name), neff.sha256)
