"""Run-time loops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar, Self

from xdsl.ir import Attribute
from xdsl.irdl import (
    irdl_op_definition,
    lazy_traits_def,
    opt_prop_def,
    region_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    HasParent,
    IsTerminator,
    NoTerminator,
)
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects.nki.arguments import (
    LiteralAttr,
)
from gpsimd_compiler.dialects.nki.instructions import ArgumentsOp
from gpsimd_compiler.dialects.nki.kernel import TerminatorOp
from gpsimd_compiler.dialects.nki.signatures import Kind, Parameter, Signature
from gpsimd_compiler.dialects.nki.storage import RegisterType


class LoopOp(ArgumentsOp):
    """A run-time loop. State is carried through tensors and registers only."""

    body = region_def("single_block")

    @property
    def trips(self) -> float:
        """How often the body is expected to run. This informs prices, never correctness."""
        if isinstance(noted := self.attributes.get("trips"), LiteralAttr):
            if not isinstance(noted.data, int | float) or noted.data < 0:
                raise VerifyException(f"expected 0 or more trips, found {noted.data!r}")
            return noted.data
        match [self.arguments.get(name) for name in ("lower", "upper", "step")]:
            case [int(lower), int(upper), int(step)]:
                return len(range(lower, upper, step))
            case _:
                return 1

    @trips.setter
    def trips(self, count: float) -> None:
        self.attributes["trips"] = LiteralAttr(count)

    def print(self, printer: Printer) -> None:
        super().print(printer)
        printer.print_string(" do ")
        printer.print_region(self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = super().parse(parser)
        parser.parse_keyword("do")
        op.add_region(parser.parse_region())
        return op

    def _verify_body_arguments(self, expected: Iterable[Attribute]) -> None:
        if list(self.body.block.arg_types) != list(expected):
            raise VerifyException(f"wrong block arguments for the body of {self.name}")


@irdl_op_definition
class ForiLoopOp(LoopOp):
    """`nl.fori_loop`. The body's argument is a register that holds the index."""

    name = "nki.fori_loop"

    SIGNATURE: ClassVar[Signature] = Signature(
        "fori_loop",
        (
            Parameter("lower", Kind.REGISTER | Kind.NUMBER),
            Parameter("upper", Kind.REGISTER | Kind.NUMBER),
            Parameter("step", Kind.NUMBER, default=1),
        ),
    )
    lower = opt_prop_def(Attribute)
    upper = opt_prop_def(Attribute)
    step = opt_prop_def(Attribute)

    traits = traits_def(NoTerminator())

    def verify_(self) -> None:
        super().verify_()
        self._verify_body_arguments([RegisterType()])
        if not isinstance(step := self.arguments["step"], int) or step < 1:
            raise VerifyException(f"expected a positive step, found {step}")


@irdl_op_definition
class WhileLoopOp(LoopOp):
    """`nl.while_loop`: runs while the register, first `init` and then the one yielded, is not 0.

    The body's argument is a register that holds that condition.
    """

    name = "nki.while_loop"

    SIGNATURE: ClassVar[Signature] = Signature("while_loop", (Parameter("init", Kind.REGISTER),))
    init = opt_prop_def(Attribute)

    def verify_(self) -> None:
        super().verify_()
        self._verify_body_arguments([RegisterType()])


@irdl_op_definition
class YieldOp(TerminatorOp):
    """The next condition of an `nki.while_loop`."""

    name = "nki.yield"

    SIGNATURE: ClassVar[Signature] = Signature("yield", (Parameter("value", Kind.REGISTER),))
    value = opt_prop_def(Attribute)

    traits = lazy_traits_def(lambda: (IsTerminator(), HasParent(WhileLoopOp)))
