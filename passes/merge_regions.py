from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import cast

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, f32, i32
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.locations import fused, located
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges, port_range
from gpsimd_compiler.passes.analysis.immediates import Immediate, offsets
from gpsimd_compiler.passes.analysis.intervals import FloatRange, IntRange, Lanes, hull
from gpsimd_compiler.passes.analysis.outline import Outline
from gpsimd_compiler.passes.editing.reused_tiles import SplitTiles

_Group = list[irregular.MapOp]
_Functions = Mapping[irregular.MapOp, Hashable]


def _function(region: irregular.MapOp, free: Container[Operation]) -> Hashable:
    """Equal for maps that differ only in heights, input ranges and the `free` constants."""
    values = [*region.block.args, *(result for op in region.block.ops for result in op.results)]
    numbers: dict[SSAValue, int] = {value: number for number, value in enumerate(values)}
    body = tuple(
        (
            op.name,
            *(() if op in free else op.properties.items()),
            *op.result_types,
            *map(numbers.get, op.operands),
        )
        for op in region.block.ops
    )
    return tuple(port[:2] for port in region.inputs), tuple(region.outputs), body


def _pass_as_input(region: irregular.MapOp, constant: Operation, immediate: Immediate) -> None:
    position, result = len(region.inputs), constant.results[0]
    port = irregular.Port(DType.int32, 1, (immediate.value, immediate.value))
    region.set_ports([*region.inputs, port], region.outputs)
    value = region.block.insert_arg(i32, position)
    if result.type == f32:
        region.block.insert_op_before(
            convert := located(arith.SIToFPOp(value, f32), constant.location), constant
        )
        value = convert.result
    result.replace_all_uses_with(value)
    region.block.erase_op(constant)
    mark = cast(irregular.Member, irregular.member(immediate.op))
    feed = irregular.Feed(immediate.parameter, position)
    irregular.set_member(immediate.op, replace(mark, feeds=(*mark.feeds, feed)))


def _make_equal(group: _Group, free: Mapping[Operation, Immediate]) -> None:
    """Turns the constants in which the maps differ into inputs."""
    for ops in zip(*[list(region.block.ops) for region in group], strict=True):
        if ops[0] in free and len({free[op].value for op in ops}) > 1:
            for region, op in zip(group, ops, strict=True):
                _pass_as_input(region, op, free[op])


def _joint_inputs(group: _Group) -> list[irregular.Port]:
    inputs: list[irregular.Port] = []
    for ports in zip(*(region.inputs for region in group), strict=True):
        dtype, lanes, _ = ports[0]
        overall = hull(port_range(port) for port in ports)
        bounds = overall.bounds(dtype.is_unsigned) if isinstance(overall, IntRange) else None
        inputs.append(irregular.Port.within(dtype, lanes, bounds))
    return inputs


def _survives_padding(group: _Group) -> bool:
    """Whether the rows that fill up a short tile pass every bounds check."""
    block = group[0].block
    padding: dict[SSAValue, Lanes] = {
        argument: (
            IntRange.exactly(32, port.padding)
            if port.dtype.is_integer
            else FloatRange.exactly(0.0),
        )
        for argument, port in zip(block.args, _joint_inputs(group), strict=True)
    }
    ranges = BodyRanges(padding)
    checks = (op for op in block.ops if isinstance(op, irregular.CheckedIndexOp))
    return all(ranges.integer(check.index).unsigned[1] < check.bound for check in checks)


def _fewest_groups(kernel: nki.KernelOp, functions: _Functions) -> list[_Group]:
    """Splits the kernel's reused tiles, if that lets more maps run together."""
    groups = _independent_groups(kernel, functions)
    if len(groups) == len(set(functions.values())):
        return groups
    split = SplitTiles(kernel)
    if len(fewer := _independent_groups(kernel, functions)) < len(groups):
        return fewer
    split.undo()
    return groups


def _independent_groups(kernel: nki.KernelOp, functions: _Functions) -> list[_Group]:
    """Equal maps, grouped so that neither a group nor any set of groups waits for itself."""
    with Outline(kernel, list(functions)) as outline:
        if outline.ops is None:
            return [[region] for region in functions]
        waits_for = outline.waits_for()
    groups: dict[Hashable, list[_Group]] = defaultdict(list)
    for region, function in functions.items():
        alike = groups[function]
        for group in alike:
            names = {member.symbol for member in group}
            if (
                not waits_for[region.symbol] & names
                and region.symbol not in waits_for[group[0].symbol]
            ):
                group.append(region)
                _wait_together(names | {region.symbol}, waits_for)
                break
        else:
            alike.append([region])
    return [group for alike in groups.values() for group in alike]


def _wait_together(names: set[str], waits_for: dict[str, set[str]]) -> None:
    needed = set[str]().union(*(waits_for[name] for name in names))
    for name, earlier in waits_for.items():
        if name in names:
            earlier |= needed
        elif earlier & names:
            earlier |= needed | names


def _by_height(group: _Group) -> Iterator[_Group]:
    if len({region.partitions for region in group}) == 1 or _survives_padding(group):
        yield group
        return
    for height in dict.fromkeys(region.partitions for region in group):
        yield [region for region in group if region.partitions == height]


def _merge_if_fitting(kernel: nki.KernelOp, group: _Group, merged: list[irregular.MapOp]) -> None:
    """Merges the group into its first map, or else each half of it, and so on."""
    if len(group) < 2:
        return
    first, *others = group
    marks, tiles = irregular.members(kernel), list(first.tiles)
    saved = first.tiles, first.inputs
    for region in others:
        for op, mark in marks[region.symbol]:
            irregular.set_member(
                op, replace(mark, region=first.symbol, tile=len(tiles) + mark.tile)
            )
        tiles += region.tiles
    first.set_ports(_joint_inputs(group), first.outputs)
    first.set_tiles(tiles)
    with Outline(kernel, [*merged, first]) as outline:
        fits = outline.ops is not None and outline.overfilled is None
    if fits:
        merged.append(first)
        first.location = fused(region.location for region in group)
        first.premises = set[str]().union(*(region.premises for region in group))
        for region in others:
            cast(ModuleOp, region.parent_op()).body.block.erase_op(region)
        return
    first.set_tiles(saved[0])
    first.set_ports(saved[1], first.outputs)
    for op, mark in (marked for region in others for marked in marks[region.symbol]):
        irregular.set_member(op, mark)
    for half in (group[: len(group) // 2], group[len(group) // 2 :]):
        for part in _by_height(half):
            _merge_if_fitting(kernel, part, merged)


@dataclass(frozen=True)
class MergeRegions(ModulePass):
    """Makes one map of equal ones, such as the same steps on each 128-row tile of a tensor.

    Tiles of different heights merge too: the short ones are padded with values in range. So do
    maps that add, subtract or XOR different whole numbers, which become inputs. Where only the
    reuse of tiles makes one map wait for another, each use gets a tile of its own.

    Preconditions: maps as `lift-regions` leaves them. Maps merge only if none needs another's
    results, if padding cannot fail a bounds check, and if all their tiles fit on chip at once; a
    group that does not fit is halved until it does.

    Limits: maps that differ in any other constant stay apart.
    """

    name = "merge-regions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            regions = [region for region in irregular.maps_of(kernel) if region.chunks == 1]
            marks, free = irregular.members(kernel), dict[Operation, Immediate]()
            for region in (region for region in regions if len(region.tiles) == 1):
                free |= offsets(region, [member for member, _ in marks[region.symbol]])
            functions = {region: _function(region, free) for region in regions}
            if len(set(functions.values())) == len(regions):
                continue
            merged: list[irregular.MapOp] = []
            for group in _fewest_groups(kernel, functions):
                _make_equal(group, free)
                for part in _by_height(group):
                    _merge_if_fitting(kernel, part, merged)
