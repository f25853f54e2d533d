"""How instructions of a kernel are tied to the map that stands for them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Data, Operation
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.map import MapOp, maps
from gpsimd_compiler.dialects.nki.kernel import Mark

_KEY = "region"


def _read_tiles(op: nki.InstructionOp) -> dict[str, nki.View]:
    return {
        parameter.replace(".", "_"): target
        for parameter, target, effect in op.accesses()
        if isinstance(target, nki.View) and nki.Effect.READ in effect
    }


@dataclass(frozen=True)
class Feed:
    """An operand of an instruction that supplies an input of the map."""

    parameter: str
    """`src_index` is the index tile of `src`."""
    input: int
    offset: int | None = None
    """Set if only some adjacent elements come from outside: the first, from the view's start."""

    def view(self, op: nki.InstructionOp, lanes: int) -> nki.View:
        """What is to be copied from, for an input of so many lanes."""
        view = _read_tiles(op)[self.parameter]
        return view if self.offset is None else view.columns(self.offset, lanes)


@dataclass(frozen=True)
class Member:
    region: str
    tile: int = 0
    feeds: tuple[Feed, ...] = ()
    output: int | None = None
    """The output of the map that holds the instruction's result, if anything else reads it."""


@irdl_attr_definition
class MemberAttr(Data[Member], Mark):
    """`#irregular.member<@f, tile 1, data1 = in 0, data2 at 4 = in 1, out 0>`"""

    name = "irregular.member"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Member:
        tile, output, feeds = 0, None, list[Feed]()
        with parser.in_angle_brackets():
            region = parser.parse_symbol_name().data
            while parser.parse_optional_punctuation(","):
                if parser.parse_optional_keyword("tile"):
                    tile = parser.parse_integer()
                elif parser.parse_optional_keyword("out"):
                    output = parser.parse_integer()
                else:
                    feeds.append(_parse_feed(parser))
        return Member(region, tile, tuple(feeds), output)

    def print_parameter(self, printer: Printer) -> None:
        member = self.data
        with printer.in_angle_brackets():
            printer.print_symbol_name(member.region)
            if member.tile:
                printer.print_string(f", tile {member.tile}")
            for feed in member.feeds:
                part = f" at {feed.offset}" if feed.offset is not None else ""
                printer.print_string(f", {feed.parameter}{part} = in {feed.input}")
            if member.output is not None:
                printer.print_string(f", out {member.output}")

    def verify_on(self, op: Operation) -> None:
        kernel, mark = op.parent_op(), self.data
        is_plain = isinstance(op, nki.InstructionOp) and isinstance(kernel, nki.KernelOp)
        if not is_plain or "dst" not in op.properties:
            raise VerifyException(
                f"expected a mark on an instruction with a 'dst' outside loops, found {op.name}"
            )
        # Until a region is lifted, its marks are only a name.
        if mark == Member(mark.region):
            return
        module = op.get_toplevel_object()
        by_name = {m.sym_name: m for m in maps(module)} if isinstance(module, ModuleOp) else {}
        if (region := by_name.get(StringAttr(mark.region))) is None:
            raise VerifyException(f"expected @{mark.region} to be an irregular.map")
        _verify_member(cast(nki.InstructionOp, op), mark, region)


def _verify_member(op: nki.InstructionOp, mark: Member, region: MapOp) -> None:
    def expect_below(what: str, number: int, count: int) -> None:
        if not 0 <= number < count:
            raise VerifyException(
                f"expected {what} of @{mark.region} below {count}, found {number} on {op.name}"
            )

    expect_below("a tile", mark.tile, len(region.tiles))
    if mark.output is not None:
        expect_below("an output", mark.output, len(region.outputs))
    for feed in mark.feeds:
        expect_below("an input", feed.input, len(region.inputs))
        is_number = isinstance(op.arguments.get(feed.parameter), int | float)
        if not is_number and feed.parameter not in (tiles := _read_tiles(op)):
            raise VerifyException(
                f"expected a tile that {op.name} reads ({', '.join(tiles)}), "
                f"found '{feed.parameter}'"
            )


def _parse_feed(parser: AttrParser) -> Feed:
    parameter = parser.parse_identifier()
    offset = parser.parse_integer() if parser.parse_optional_keyword("at") else None
    parser.parse_punctuation("=")
    parser.parse_keyword("in")
    return Feed(parameter, parser.parse_integer(), offset)


def member(op: Operation) -> Member | None:
    attribute = op.attributes.get(_KEY)
    return attribute.data if isinstance(attribute, MemberAttr) else None


def members(kernel: nki.KernelOp) -> dict[str, list[tuple[nki.InstructionOp, Member]]]:
    """The marked instructions of a kernel by region, in program order."""
    found: dict[str, list[tuple[nki.InstructionOp, Member]]] = {}
    for op in kernel.body.ops:
        if isinstance(op, nki.InstructionOp) and (mark := member(op)) is not None:
            found.setdefault(mark.region, []).append((op, mark))
    return found


def maps_of(kernel: nki.KernelOp) -> list[MapOp]:
    """The maps whose members are in a kernel."""
    marked = members(kernel)
    return [op for op in maps(cast(ModuleOp, kernel.parent_op())) if op.symbol in marked]


def set_member(op: Operation, membership: Member | None) -> None:
    if membership is None:
        op.attributes.pop(_KEY, None)
    else:
        op.attributes[_KEY] = MemberAttr(membership)
