"""What a KERNEL_CALL needs besides ordered accesses, and markers that still stand in for one."""

from __future__ import annotations

from collections.abc import Sequence

from gpsimd_compiler.neff.checker.events import Event
from gpsimd_compiler.neff.checker.findings import Findings, Place
from gpsimd_compiler.neff.checker.overlap import covers, overlap
from gpsimd_compiler.neff.markers import marker_groups
from gpsimd_compiler.neff.operands import called_site
from gpsimd_compiler.neff.package import Subgraph
from gpsimd_compiler.neff.regions import Region
from gpsimd_compiler.neff.slots import Opcode


def check_markers(subgraph: Subgraph, findings: Findings) -> None:
    for group in marker_groups(subgraph.streams.get("pool", ())):
        message = (
            f"site {group[0].site} still has {len(group)} markers, which overwrite its tiles "
            "in place of calling the operator; inject the NEFF before running it"
        )
        findings.add("marker", [Place(subgraph, "pool", group[0].index)], message)


def check_calls(events: Sequence[Event], findings: Findings) -> None:
    for position, call in enumerate(events):
        if call.slot.opcode != Opcode.KERNEL_CALL:
            continue
        kernels = call.lane.subgraph.kernels or ()
        if call.lane.engine != "pool":
            findings.add("call", [call.place], f"{call} calls a kernel, which only Pool can run")
        elif call.slot[12] >= len(kernels):
            message = f"{call} calls kernel {call.slot[12]}, but the list has {len(kernels)}"
            findings.add("call", [call.place], message)
        elif call.effects.unknown is not None:
            findings.unproven(call.place, call.effects.unknown)
        elif (site := called_site(call.slot, call.lane.subgraph)) and site.needs_scratch:
            _check_scratch(events, position, findings)


def _check_scratch(events: Sequence[Event], position: int, findings: Findings) -> None:
    """If the last write is not also ordered with the call and with the others, that is a race."""
    call = events[position]
    scratch = call.effects.accesses[-1].region
    earlier = (events[at] for at in range(position - 1, -1, -1))
    same_core = (event for event in earlier if event.lane.subgraph is call.lane.subgraph)
    writer = next((event for event in same_core if _writes(event, scratch)), None)
    if writer is None:
        findings.add("call", [call.place], f"nothing zeroes the scratch tile of {call}, {scratch}")
        return
    is_zeroing = writer.slot.opcode == Opcode.MEMSET and not writer.slot.field(40, "I")
    if not (is_zeroing and covers(writer.effects.accesses[0].region, scratch)):
        message = f"{call} needs zeroes in its scratch tile, {scratch}, but {writer} writes it last"
        findings.add("call", [writer.place, call.place], message)


def _writes(event: Event, scratch: Region) -> bool:
    return any(writes and overlap(region, scratch) for region, writes in event.effects.accesses)
