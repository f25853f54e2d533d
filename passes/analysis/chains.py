"""Chains of small instructions, in which each reads the result of the one before.

Such a chain pays a fixed cost and a wait at every link, while its engines mostly stand idle.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.analysis.instruction_costs import Cost, Engine, wait_ns
from gpsimd_compiler.passes.analysis.timeline import Timeline, timeline
from gpsimd_compiler.target import TRN3, Timing

SMALL_LANES = 128
"""Up to about this many elements in a partition, fixed costs outweigh the work."""
_SMALL_ELEMENTS = SMALL_LANES * TRN3.partitions
_SHORTEST = 4


@dataclass(frozen=True)
class DependentChain:
    ops: tuple[nki.InstructionOp, ...]
    engines: tuple[Engine, ...]
    """That of each op. A DMA counts as `Engine.dma`, whichever engine issues it."""
    ns: float
    """From its first start to its last result, if it had the machine to itself."""
    runs: float
    """1, or the trips of the loops around it."""


def chains(line: Timeline, timing: Timing) -> list[DependentChain]:
    """The chains of a block and its loops, the slowest first. No instruction is in two."""
    return sorted(_chains(line, timing, 1), key=lambda chain: -chain.ns * chain.runs)


def _is_small(op: nki.InstructionOp) -> bool:
    accesses = list(op.accesses())
    # A gather touches only as much of its table as it writes.
    if any(access.parameter.endswith(("index", "indices")) for access in accesses):
        accesses = [access for access in accesses if access.parameter.startswith(("dst", "src."))]
    views = [access.target for access in accesses if isinstance(access.target, nki.View)]
    return all(
        view.lanes <= SMALL_LANES if view.buffer.on_chip else view.size <= _SMALL_ELEMENTS
        for view in views
    )


def _link_ns(earlier: Cost, later: Cost, timing: Timing) -> float:
    wait = timing.dma_wait_ns if earlier.transfer is not None else wait_ns(later.engine, timing)
    return wait + later.latency


def _chains(line: Timeline, timing: Timing, runs: float) -> Iterator[DependentChain]:
    edges, costs = line.edges, line.costs
    small: dict[int, nki.InstructionOp] = {}
    longest: dict[int, tuple[float, int]] = {}
    for step, op in enumerate(line.ops):
        if isinstance(op, nki.LoopOp) and op.trips > 0:
            body = timeline(list(op.body.ops), timing, keep_unused=True)
            yield from _chains(body, timing, runs * op.trips)
        if step not in costs or not isinstance(op, nki.InstructionOp) or not _is_small(op):
            continue
        small[step], cost = op, costs[step]
        longest[step] = max(
            (
                (longest[earlier][0] + _link_ns(costs[earlier], cost, timing), earlier)
                for earlier in edges[step].after_writes
                if earlier in longest
            ),
            default=(cost.latency, -1),
        )
    for path in _disjoint_paths(longest):
        if len(path) >= _SHORTEST:
            links = [costs[step] for step in path]
            yield DependentChain(
                tuple(small[step] for step in path),
                tuple(Engine.dma if link.transfer is not None else link.engine for link in links),
                links[0].latency + sum(_link_ns(a, b, timing) for a, b in pairwise(links)),
                runs,
            )


def _disjoint_paths(longest: dict[int, tuple[float, int]]) -> Iterator[list[int]]:
    """`longest` has, in program order, each step's time and the step that it waits longest for.

    That is a forest. Where paths fork, the branch that ends latest keeps what they share.
    """
    latest = {step: ns for step, (ns, _) in longest.items()}
    following: dict[int, int] = {}
    for step in reversed(longest):
        if (earlier := longest[step][1]) in latest and latest[step] >= latest[earlier]:
            latest[earlier], following[earlier] = latest[step], step
    for step, (_, earlier) in longest.items():
        if following.get(earlier) != step:
            path = [step]
            while path[-1] in following:
                path.append(following[path[-1]])
            yield path
