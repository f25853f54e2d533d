"""The meaning of a region, as a function of one row of its tiles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, cast

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    lazy_traits_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.body import verify_body_op
from gpsimd_compiler.dialects.irregular.lanes import ConstantOp, LookupOp, TakeOp, element_type
from gpsimd_compiler.dialects.nki.arguments import is_list_of
from gpsimd_compiler.dialects.syntax import parse_enum
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.target import TRN3


class Port(NamedTuple):
    """An input or output of a map: `int32[4] in [0, 9]`."""

    dtype: DType
    lanes: int
    bounds: tuple[int, int] | None = None
    """What is known of an integer input, both ends included."""

    @staticmethod
    def within(dtype: DType, lanes: int, bounds: tuple[int, int] | None) -> Port:
        """A port with these bounds, if they say more than its type does."""
        if bounds is None:
            return Port(dtype, lanes)
        narrowed = (max(bounds[0], dtype.limits[0]), min(bounds[1], dtype.limits[1]))
        return Port(dtype, lanes, None if narrowed == dtype.limits else narrowed)

    @property
    def padding(self) -> int:
        """What fills the rows that a short tile lacks: the value in range that is nearest to 0."""
        return 0 if self.bounds is None else min(max(0, self.bounds[0]), self.bounds[1])

    def __str__(self) -> str:
        known = f" in {list(self.bounds)}" if self.bounds is not None else ""
        return f"{self.dtype}[{self.lanes}]{known}"


def _parse_integers(parser: Parser) -> list[int]:
    return parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)


def _parse_port(parser: Parser) -> Port:
    dtype = parse_enum(parser, DType)
    with parser.in_square_brackets():
        lanes = parser.parse_integer()
    if not parser.parse_optional_keyword("in"):
        return Port(dtype, lanes)
    if len(bounds := _parse_integers(parser)) != 2:
        parser.raise_error("expected [low, high]")
    return Port(dtype, lanes, (bounds[0], bounds[1]))


def _store(ports: Sequence[Port]) -> nki.LiteralAttr:
    return nki.LiteralAttr(tuple(tuple(port) for port in ports))


def _load(stored: nki.LiteralAttr) -> list[Port]:
    try:
        return [Port(DType(dtype), *rest) for dtype, *rest in cast(Any, stored.data)]
    except (TypeError, ValueError):
        raise VerifyException("expected [dtype, lanes, bounds] for each port") from None


def _verify_port(port: Port) -> None:
    if type(port.lanes) is not int or port.lanes < 1:
        raise VerifyException(f"expected a port of at least one lane, found {port.lanes}")
    if port.bounds is None:
        return
    if not port.dtype.is_integer:
        raise VerifyException(f"expected bounds only on integers, found them on {port.dtype}")
    least, most = port.dtype.limits
    is_pair = is_list_of(port.bounds, int) and len(port.bounds) == 2
    if not is_pair or not least <= port.bounds[0] <= port.bounds[1] <= most:
        raise VerifyException(f"expected ordered bounds within {port.dtype}, found {port.bounds}")


@irdl_op_definition
class MapOp(IRDLOperation):
    """Runs its body on every row of one or more tiles, whose heights it lists.

    `irregular.map @f tiles [128, 72] (%x: int32[4] in [0, 9]) -> (int32[4]) { ... }`

    The instructions that it stands for stay in the kernel, marked as its members, until a call
    takes their place. With `chunks N`, each tile is cut into N tiles of fewer columns.
    """

    name = "irregular.map"

    sym_name = prop_def(StringAttr)
    tile_rows = prop_def(nki.LiteralAttr)
    chunk_count = prop_def(nki.LiteralAttr)
    input_ports = prop_def(nki.LiteralAttr)
    output_ports = prop_def(nki.LiteralAttr)
    body = region_def("single_block")

    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface())

    def __init__(
        self,
        name: str,
        tiles: Sequence[int],
        inputs: Sequence[Port],
        outputs: Sequence[Port],
        body: Region,
        chunks: int = 1,
    ) -> None:
        properties = {
            "sym_name": StringAttr(name),
            "tile_rows": nki.LiteralAttr(tuple(tiles)),
            "chunk_count": nki.LiteralAttr(chunks),
            "input_ports": _store(inputs),
            "output_ports": _store(outputs),
        }
        super().__init__(properties=properties, regions=[body])

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    @property
    def tiles(self) -> tuple[int, ...]:
        if not is_list_of(rows := self.tile_rows.data, int):
            raise VerifyException(f"expected a list of rows as tiles, found {rows!r}")
        return cast(tuple[int, ...], rows)

    @property
    def chunks(self) -> int:
        return cast(int, self.chunk_count.data)

    @property
    def partitions(self) -> int:
        return max(self.tiles)

    @property
    def slots(self) -> int:
        """How many rows lie side by side in one partition once the tiles are packed."""
        return len(self.tiles) * self.chunks

    @property
    def inputs(self) -> list[Port]:
        return _load(self.input_ports)

    @property
    def outputs(self) -> list[Port]:
        return _load(self.output_ports)

    @property
    def block(self) -> Block:
        return self.body.block

    @property
    def yielded(self) -> Sequence[SSAValue]:
        assert self.block.last_op is not None
        return self.block.last_op.operands

    @property
    def premises(self) -> set[str]:
        """What the user said that the body relies on, as flags."""
        listed = self.attributes.get("premises")
        return set(cast(Any, listed.data)) if isinstance(listed, nki.LiteralAttr) else set()

    @premises.setter
    def premises(self, flags: set[str]) -> None:
        if flags:
            self.attributes["premises"] = nki.LiteralAttr(tuple(sorted(flags)))

    @property
    def raised(self) -> tuple[str, ...]:
        """What raising passes found in the body, in the user's terms."""
        listed = self.attributes.get("raised")
        return cast(Any, listed.data) if isinstance(listed, nki.LiteralAttr) else ()

    def note_raised(self, what: str) -> None:
        if what not in self.raised:
            self.attributes["raised"] = nki.LiteralAttr((*self.raised, what))

    def set_tiles(self, tiles: Sequence[int], chunks: int = 1) -> None:
        self.tile_rows, self.chunk_count = nki.LiteralAttr(tuple(tiles)), nki.LiteralAttr(chunks)

    def set_ports(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
        self.input_ports, self.output_ports = _store(inputs), _store(outputs)

    def lane_counts(self) -> dict[SSAValue, int]:
        """How many lanes each value of the body has."""
        counts: dict[SSAValue, int] = {
            argument: port.lanes
            for argument, port in zip(self.block.args, self.inputs, strict=True)
        }
        for op in self.block.ops:
            for result in op.results:
                counts[result] = result_lanes(op, counts)
        return counts

    def verify_(self) -> None:
        if not self.tiles or not all(1 <= rows <= TRN3.partitions for rows in self.tiles):
            raise VerifyException(
                f"expected tiles of 1 to {TRN3.partitions} rows, found {list(self.tiles)}"
            )
        if type(self.chunks) is not int or self.chunks < 1:
            raise VerifyException(f"expected at least one chunk, found {self.chunks}")
        for port in self.inputs + self.outputs:
            _verify_port(port)
        for key, what in (("premises", "flags"), ("raised", "phrases")):
            listed = self.attributes.get(key, nki.LiteralAttr(()))
            if not isinstance(listed, nki.LiteralAttr) or not is_list_of(listed.data, str):
                raise VerifyException(f"expected a list of {what} as {key}, found {listed}")
        if not isinstance(self.block.last_op, YieldOp):
            raise VerifyException("expected the body to end in irregular.yield")
        defined = set[SSAValue](self.block.args)
        for op in self.block.ops:
            if not defined.issuperset(op.operands):
                raise VerifyException(f"expected the operands of {op.name} to be defined before it")
            if not isinstance(op, YieldOp):
                verify_body_op(op)
            defined.update(op.results)
        _verify_types("inputs", self.inputs, self.block.args)
        _verify_types("outputs", self.outputs, self.yielded)
        counts = self.lane_counts()
        for port, value in zip(self.outputs, self.yielded, strict=True):
            if counts[value] not in (1, port.lanes):
                raise VerifyException(
                    f"expected to yield {port.lanes} lanes, found {counts[value]}"
                )

    def print(self, printer: Printer) -> None:
        def print_input(item: tuple[SSAValue, Port]) -> None:
            printer.print_ssa_value(item[0])
            printer.print_string(f": {item[1]}")

        printer.print_string(" ")
        printer.print_symbol_name(self.symbol)
        printer.print_string(f" tiles {list(self.tiles)} ")
        if self.chunks > 1:
            printer.print_string(f"chunks {self.chunks} ")
        with printer.in_parens():
            printer.print_list(zip(self.block.args, self.inputs, strict=True), print_input)
        printer.print_string(f" -> ({', '.join(map(str, self.outputs))})")
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        arguments: list[Parser.Argument] = []

        def parse_input() -> Port:
            argument = parser.parse_argument(expect_type=False)
            parser.parse_punctuation(":")
            port = _parse_port(parser)
            arguments.append(argument.resolve(element_type(port.dtype)))
            return port

        name = parser.parse_symbol_name().data
        parser.parse_keyword("tiles")
        tiles = _parse_integers(parser)
        chunks = parser.parse_integer() if parser.parse_optional_keyword("chunks") else 1
        inputs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_input)
        parser.parse_punctuation("->")
        outputs = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: _parse_port(parser)
        )
        attributes = parser.parse_optional_attr_dict_with_keyword()
        op = cls(name, tiles, inputs, outputs, parser.parse_region(arguments), chunks)
        op.attributes |= attributes.data if attributes is not None else {}
        return op


def _verify_types(what: str, ports: Sequence[Port], values: Sequence[SSAValue]) -> None:
    expected = [str(element_type(port.dtype)) for port in ports]
    if expected != (found := [str(value.type) for value in values]):
        raise VerifyException(
            f"expected {what} ({', '.join(expected)}), found ({', '.join(found)})"
        )


def result_lanes(op: Operation, counts: Mapping[SSAValue, int]) -> int:
    """How many lanes an op's result has, given the counts of its operands."""
    if isinstance(op, ConstantOp):
        return len(op.values)
    if isinstance(op, TakeOp):
        for source, lane in (picks := op.picks):
            if lane < 0 or 1 < counts[source] <= lane:
                raise VerifyException(f"expected a lane below {counts[source]}, found {lane}")
        return len(picks)
    widths = sorted({counts[operand] for operand in op.operands} - {1})
    if isinstance(op, LookupOp):
        if widths:
            raise VerifyException(f"expected an index with one lane, found {widths[0]}")
        return op.table.layout.shape[1]
    if len(widths) > 1:
        raise VerifyException(f"expected operands of {op.name} with equal lanes, found {widths}")
    return widths[0] if widths else 1


@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    """The results of a map, for one row."""

    name = "irregular.yield"

    traits = lazy_traits_def(lambda: (IsTerminator(), HasParent(MapOp)))


def maps(module: ModuleOp) -> list[MapOp]:
    return [op for op in module.ops if isinstance(op, MapOp)]
