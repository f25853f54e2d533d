"""A kernel together with its inputs and what the user promises about them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from gpsimd_compiler.assumptions import Assumption, Unproven, UnprovenInjection
from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.dialects.module_target import set_target
from gpsimd_compiler.driver.drawing import drawn
from gpsimd_compiler.driver.operator_calls import map_tensors
from gpsimd_compiler.driver.ranges import Ranges, check_ranges, checked_bounds, expect_inhabited
from gpsimd_compiler.frontend.declarations import Declarations
from gpsimd_compiler.frontend.errors import suggestion
from gpsimd_compiler.frontend.kernel_file import KernelFile
from gpsimd_compiler.frontend.launch import cores_of
from gpsimd_compiler.frontend.tracer import definition_of, trace
from gpsimd_compiler.lowering.plan import HAND_WRITTEN, calls
from gpsimd_compiler.structures import TensorSpec, is_large, map_leaves, tensors_in
from gpsimd_compiler.target import TRN3, Target

Inputs = dict[str, Any]

LARGEST_READ_BYTES = 64 << 20
"""Of a larger frozen argument only the hash is kept, so that it is never copied."""

_BELONGS: dict[str, str] = {
    **{name: f"give it as --assume {name}" for name in Assumption},
    **{name: f"give it as --unproven {name}" for name in Unproven},
    **{name: f"give --unproven {name} to `gpsimd build`" for name in UnprovenInjection},
}


@dataclass(frozen=True)
class Job:
    kernel: Callable[..., Any]
    file: KernelFile | None = None
    given: Mapping[str, object] = field(default_factory=dict[str, object])
    """Arguments that override `make_inputs`: arrays, constants, or `TensorSpec`s to be drawn."""
    sizes: Mapping[str, object] = field(default_factory=dict[str, object])
    frozen: tuple[str, ...] = ()
    ranges: Ranges = field(default_factory=dict[str, tuple[float, float]])
    allowed: tuple[str, ...] = ()
    """Assumptions, and what is unproven."""
    target: Target = TRN3
    cores: int | None = None
    """Overrides the subscript in `kernel[2]`."""
    only_core: int | None = None
    """Its program is then traced alone."""

    @staticmethod
    def of_file(file: KernelFile) -> Job:
        return Job(file.kernel, file, frozen=file.frozen, ranges=file.ranges, allowed=file.assume)

    def promising(
        self,
        frozen: Iterable[str] = (),
        ranges: Ranges | None = None,
        assume: Iterable[str] = (),
        unproven: Iterable[str] = (),
    ) -> Job:
        allowed = [*_known(assume, list(Assumption)), *_known(unproven, list(Unproven))]
        declared = {name: checked_bounds(name, bounds) for name, bounds in (ranges or {}).items()}
        return replace(
            self,
            frozen=tuple(dict.fromkeys([*self.frozen, *frozen])),
            ranges={**self.ranges, **declared},
            allowed=tuple(sorted({*self.allowed, *allowed})),
        )

    @property
    def makes_inputs(self) -> bool:
        return self.file is not None and self.file.make_inputs is not None

    @property
    def has_drawn_arguments(self) -> bool:
        return any(isinstance(value, TensorSpec) for value in tensors_in(self.given).values())

    @property
    def varies_with_seed(self) -> bool:
        return self.makes_inputs or self.has_drawn_arguments

    @property
    def is_large(self) -> bool:
        return any(map(is_large, self.tensors.values()))

    @property
    def tensors(self) -> Inputs:
        """Those among the inputs, and inside them, by path."""
        return tensors_in(self.inputs)

    @property
    def core_count(self) -> int:
        return cores_of(self.kernel, self.cores)

    def sharing_inputs(self, **changes: Any) -> Job:
        """The job with other promises, which does not make its inputs again."""
        changed = replace(self, **changes)
        vars(changed)["inputs"] = self.inputs
        return changed

    def sample(self, seed: int, draws_large: bool = True) -> Inputs:
        """Arguments for one run. The emitted `make_inputs` draws in the same order."""
        rng, inputs = np.random.default_rng(seed), dict[str, Any]()
        if self.file is not None and (self.makes_inputs or self.sizes):
            inputs = self.file.inputs(rng, self.sizes)

        def filled(name: str, value: object) -> object:
            if isinstance(value, TensorSpec) and (draws_large or not is_large(value)):
                return drawn(name, value, self.ranges.get(name), rng)
            return value

        return inputs | {name: map_leaves(name, each, filled) for name, each in self.given.items()}

    @cached_property
    def inputs(self) -> Inputs:
        """What the kernel is compiled for: the first sample, unless shapes alone will do."""
        is_made = self.makes_inputs or self.sizes
        return self.sample(0, draws_large=False) if is_made else dict(self.given)

    def declaration(self, name: str) -> SourceLine | None:
        """The line of `FROZEN` or the like, or else of the kernel."""
        if self.file is None or name not in self.file.namespace:
            return definition_of(self.kernel)
        return Declarations(self.file.path, self.file.source, self.file.namespace).line_of(name)

    def module(self) -> ModuleOp:
        """The traced kernel, headed by the promises. The calls that it has are the user's own."""
        module = trace(self.kernel, self.inputs, cores=self.cores, only=self.only_core)
        set_target(module, self.target)
        for kernel in nki.kernels(module):
            self.add_promises(kernel)
            for call in (own := calls(kernel)):
                call.attributes[HAND_WRITTEN] = UnitAttr()
            if own and kernel.core is not None:
                raise InputError(
                    "expected gp.call in a launch on one core, found it in a launch on two",
                    where=source_line(own[0]),
                    fix="operators need one core for now: drop the kernel's [2], or --lnc 2",
                )
            if own and self.file is not None:
                map_tensors(kernel, self.file.hbm)
        return module

    def add_promises(self, kernel: nki.KernelOp) -> None:
        facts: list[Operation] = [nki.AssumeOp(name) for name in self.allowed]
        for name in self.frozen:
            tensor, array = self._tensor(kernel, name, "FROZEN"), self.tensors.get(name)
            if isinstance(tensors_in(self.given).get(name), TensorSpec):
                raise InputError(
                    f"expected values for the frozen argument '{name}', found only a shape",
                    where=self.declaration("FROZEN"),
                    fix=f"give them with --arg {name}=@FILE.npy",
                )
            array = cast(NDArray[Any], array)
            contents = array.tobytes() if array.nbytes <= LARGEST_READ_BYTES else None
            facts.append(nki.FrozenOp(tensor, nki.content_hash(array), contents))
        for name, bounds in self.ranges.items():
            tensor = self._tensor(kernel, name, "RANGES")
            expect_inhabited(name, nki.tensor_type(tensor).dtype, bounds)
            facts.append(nki.RangeOp(tensor, bounds))
            if isinstance(self.tensors[name], np.ndarray):
                check_ranges({name: bounds}, self.inputs, lambda: self.declaration("RANGES"))
        Rewriter.insert_op(facts, InsertPoint.at_start(kernel.body.block))

    def _tensor(self, kernel: nki.KernelOp, name: str, declared_in: str) -> Any:
        if name in (tensors := kernel.tensors):
            return tensors[name]
        purpose = "freeze" if declared_in == "FROZEN" else "give a range"
        found = "a constant" if name in kernel.constants else "no such parameter"
        raise InputError(
            f"expected a tensor to {purpose} ({', '.join(tensors)}), but '{name}' is {found}",
            where=self.declaration(declared_in),
            fix=suggestion(name, tensors) or f"leave '{name}' out",
        )


def _known(names: Iterable[str], known: Sequence[str]) -> Iterable[str]:
    for name in names:
        if name not in known:
            fix = _BELONGS.get(name) or suggestion(name, known)
            raise InputError(f"expected one of {', '.join(known)}, found '{name}'", fix=fix)
        yield str(name)
