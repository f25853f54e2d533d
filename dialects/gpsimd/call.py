"""The call site: where a kernel hands SBUF tiles to an operator."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self, cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, opt_prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.operator import operators
from gpsimd_compiler.dialects.nki.arguments import is_list_of, parse_view, print_argument
from gpsimd_compiler.dialects.nki.signatures import Kind, Parameter, Signature
from gpsimd_compiler.dialects.nki.views import merged_pattern
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.target import DTYPE_CODES, TRN3

HBM_TABLE = "gp_hbm"
"""The argument in which the runner says where operators find the tensors that it has mapped."""
HBM_TABLE_TYPE = nki.TensorType.of(DType.int32, (1, 16), nki.Buffer.hbm)


@irdl_op_definition
class CallOp(nki.ArgumentsOp):
    """`gp.call`: runs an operator on the eight cores. `gpsimd.call @hash ins(%ids) outs(%rows)`

    The operator is a symbol of the module, or else is written by hand.
    """

    name = "gpsimd.call"

    SIGNATURE: ClassVar[Signature] = Signature(
        "call",
        (
            Parameter("callee", Kind.LITERAL),
            Parameter("ins", Kind.TENSORS),
            Parameter("outs", Kind.TENSORS, nki.Effect.WRITE),
        ),
    )
    callee_name = opt_prop_def(Attribute, prop_name="callee")
    in_views = opt_prop_def(Attribute, prop_name="ins")
    out_views = opt_prop_def(Attribute, prop_name="outs")

    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())

    @classmethod
    def to(cls, callee: str, ins: Sequence[nki.View], outs: Sequence[nki.View]) -> Self:
        return cls.of({"callee": callee, "ins": list(ins), "outs": list(outs)})

    @property
    def callee(self) -> str:
        return str(self.arguments["callee"])

    @property
    def ins(self) -> list[nki.View]:
        return cast(list[nki.View], self.arguments["ins"])

    @property
    def outs(self) -> list[nki.View]:
        return cast(list[nki.View], self.arguments["outs"])

    def annotate(self, replaced: int, ns: tuple[float, float], premises: Iterable[str]) -> None:
        """Records how many instructions it replaces, their time and its own, and its premises."""
        self.attributes["replaces"] = nki.LiteralAttr(replaced)
        self.attributes["modelled_ns"] = nki.LiteralAttr((round(ns[0]), round(ns[1])))
        self.attributes["premises"] = nki.LiteralAttr(tuple(sorted(premises)))

    def _annotation(self, name: str, default: nki.Literal) -> Any:
        found = self.attributes.get(name)
        return found.data if isinstance(found, nki.LiteralAttr) else default

    @property
    def instructions_replaced(self) -> int:
        return self._annotation("replaces", 0)

    @property
    def replaced_ns(self) -> float:
        return self._annotation("modelled_ns", (0, 0))[0]

    @property
    def modelled_ns(self) -> float:
        """How long the operator runs, or 0 if that is not known."""
        return self._annotation("modelled_ns", (0, 0))[1]

    @property
    def site_ns(self) -> float:
        """The operator's time, or that of all that came with the call if it brought DMAs."""
        return self._annotation("site_ns", self.modelled_ns)

    @site_ns.setter
    def site_ns(self, ns: float) -> None:
        self.attributes["site_ns"] = nki.LiteralAttr(round(ns))

    @property
    def found(self) -> str:
        """What it replaces, in the user's terms."""
        return str(self._annotation("found", ""))

    @found.setter
    def found(self, what: str) -> None:
        self.attributes["found"] = nki.LiteralAttr(what)

    @property
    def needs_scratch(self) -> bool:
        """False if the operator never touches the scratch tile, which then need not be cleared."""
        return self._annotation("needs_scratch", True) is not False

    @needs_scratch.setter
    def needs_scratch(self, is_needed: bool) -> None:
        self.attributes.pop("needs_scratch", None)
        if not is_needed:
            self.attributes["needs_scratch"] = nki.LiteralAttr(False)

    @property
    def premises(self) -> tuple[str, ...]:
        return self._annotation("premises", ())

    @property
    def hbm(self) -> tuple[str, ...]:
        """The parameters that the operator may read in HBM, where it knows them by position."""
        return self._annotation("hbm", ())

    @hbm.setter
    def hbm(self, names: Iterable[str]) -> None:
        self.attributes["hbm"] = nki.LiteralAttr(tuple(names))

    @property
    def hbm_tensors(self) -> list[SSAValue]:
        if not self.hbm:
            return []
        tensors = self._parameters()
        return [tensors[name] for name in self.hbm]

    def _parameters(self) -> Mapping[str, SSAValue]:
        op = self.parent_op()
        while op is not None and not isinstance(op, nki.KernelOp):
            op = op.parent_op()
        return op.tensors if op is not None else {}

    def verify_(self) -> None:
        super().verify_()
        if not is_list_of(self.hbm, str) or (self.hbm and {*self.hbm} - {*self._parameters()}):
            raise VerifyException(f"expected tensor parameters as 'hbm', found {self.hbm!r}")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.callee):
            raise VerifyException(f"expected a C identifier as operator, found '{self.callee}'")
        if len(self.ins) > TRN3.call_inputs or not 1 <= len(self.outs) <= TRN3.call_outputs:
            raise VerifyException(
                f"expected at most {TRN3.call_inputs} inputs and 1 to {TRN3.call_outputs} outputs, "
                f"found {len(self.ins)} and {len(self.outs)}"
            )
        for tile in (*self.ins, *self.outs):
            _verify_tile(tile)
        if not self.needs_scratch:
            self._verify_no_scratch()
        replaced, ns = self._annotation("replaces", 0), self._annotation("modelled_ns", (0, 0))
        is_timed = is_list_of(ns, int, float) and len(ns) == 2
        if not (type(replaced) is int and is_timed and is_list_of(self.premises, str)):
            raise VerifyException(
                "expected a count as 'replaces', two times as 'modelled_ns' and flags as 'premises'"
            )

    def _verify_no_scratch(self) -> None:
        module = self.get_toplevel_object()
        defined = operators(module) if isinstance(module, ModuleOp) else []
        if not any(each.symbol == self.callee and not each.uses_scratch for each in defined):
            raise VerifyException(
                f"expected @{self.callee} to be an operator without barriers and scans, "
                "since its call does not need scratch"
            )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.callee)
        for keyword, tiles in (("ins", self.ins), ("outs", self.outs)):
            with printer.delimited(f" {keyword}(", ")"):
                printer.print_list(tiles, lambda tile: print_argument(printer, tile))
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_tiles(keyword: str) -> list[nki.View]:
            parser.parse_keyword(keyword)
            return parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: parse_view(parser)
            )

        op = cls.to(parser.parse_symbol_name().data, parse_tiles("ins"), parse_tiles("outs"))
        op.attributes |= parser.parse_optional_attr_dict()
        return op


def mapped_tensors(kernel: nki.KernelOp) -> tuple[str, ...]:
    """The parameters that the runner must map for the kernel's operators, in order."""
    return max((op.hbm for op in kernel.walk() if isinstance(op, CallOp)), key=len, default=())


def _verify_tile(tile: nki.View) -> None:
    if tile.buffer is not nki.Buffer.sbuf:
        raise VerifyException(f"expected every tile of a call in sbuf, found one in {tile.buffer}")
    if tile.index is not None:
        raise VerifyException("expected tiles at fixed addresses, found a run-time offset")
    if tile.dtype not in DTYPE_CODES:
        raise VerifyException(f"expected a tile of {', '.join(DTYPE_CODES)}, found {tile.dtype}")
    if (dims := len(merged_pattern(tile.pattern[1:]))) > TRN3.call_free_dims:
        raise VerifyException(
            f"expected at most {TRN3.call_free_dims} free dimensions in a tile, found {dims}"
        )
