"""Which passes a compilation runs, and running them."""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from gpsimd_compiler.diagnostics import CheckError, GpsimdError, InputError
from gpsimd_compiler.driver.checked_passes import apply_checked, invalid_ir
from gpsimd_compiler.driver.pipeline_checks import (
    SEE_STANDARD,
    CheckFinished,
    check_before,
    check_order,
    preconditions,
)
from gpsimd_compiler.driver.printing import printed_with_locations
from gpsimd_compiler.driver.user_passes import (
    UserPass,
    class_of,
    definition,
    full_context,
    installed,
    is_ours,
)
from gpsimd_compiler.frontend.errors import blaming_user, is_installed, suggestion
from gpsimd_compiler.passes.expand_wide_arithmetic import ExpandWideArithmetic
from gpsimd_compiler.passes.pipeline import deciding_passes, rewriting_passes
from gpsimd_compiler.passes.select_idioms import SelectIdioms
from gpsimd_compiler.passes.select_regions import Offload, SelectRegions
from gpsimd_compiler.steps import step

ALL = "all"
_BLAMES_US = "bug in gpsimd-compiler"
_WHOSE_FAULT = (
    "check that each pass keeps every bit, with --print-ir-after-all; if this also fails with the "
    f"standard passes and --offload always, it is a {_BLAMES_US}"
)


@dataclass(frozen=True)
class Pipeline:
    deciding: Sequence[ModulePass]
    """Up to and including the last `select-regions`. These may run on several trials."""
    rewriting: Sequence[ModulePass]
    offload: Offload
    is_custom: bool = False
    """Then nothing is taken on trust, and the IR is checked around every pass."""
    printed: frozenset[str] = frozenset()
    """The passes after which the IR is printed."""

    @staticmethod
    def standard(offload: Offload) -> Pipeline:
        return Pipeline(deciding_passes(offload), rewriting_passes(offload), offload)

    @staticmethod
    def chosen(offload: Offload, text: str | None, loaded: Mapping[str, UserPass]) -> Pipeline:
        """`text` is in xDSL's syntax. Without it, `loaded` join the standard raising passes."""
        standard = Pipeline.standard(offload)
        if text is not None:
            passes = _parse(text, loaded)
        else:
            passes = standard.passes
            place = [each.name for each in passes].index(ExpandWideArithmetic.name)
            passes[place:place] = [_create(ArgSpec(name, {}), loaded) for name in loaded]
        if passes == standard.passes:
            return standard
        check_order([each.name for each in passes])
        end, mode = 0, "never"
        for position, each in enumerate(passes, 1):
            if isinstance(each, SelectRegions | SelectIdioms):
                end, mode = position, each.offload
        if offload not in ("auto", mode):
            raise InputError(
                f"expected the pipeline to agree with --offload {offload}, but it says {mode}",
                fix=f"write select-regions{{offload={offload}}} in it, or drop --offload",
            )
        return Pipeline(passes[:end], [*passes[end:], CheckFinished()], mode, is_custom=True)

    @property
    def passes(self) -> list[ModulePass]:
        """As the user would name them."""
        return [p for p in (*self.deciding, *self.rewriting) if not isinstance(p, CheckFinished)]

    def __str__(self) -> str:
        return ",".join(str(each.spec(include_default=True)) for each in self.passes)

    def printing_after(self, names: Iterable[str]) -> Pipeline:
        known, wanted = dict.fromkeys(each.name for each in self.passes), frozenset(names)
        for name in sorted(wanted - {*known, ALL}):
            raise InputError(
                f"expected a pass of the pipeline to print the IR after, found '{name}'",
                fix=suggestion(name, known) or f"it has {', '.join(known) or 'none'}",
            )
        return replace(self, printed=frozenset(known) if ALL in wanted else wanted)

    def run(self, passes: Sequence[ModulePass], module: ModuleOp, trial: str | None = None) -> None:
        """`trial` says what is being tried, unless this is the kernel as the user gave it."""
        for each in passes:
            if isinstance(each, CheckFinished):
                with self._naming(each):
                    each.apply(Context(), module)
            elif not self.is_custom:
                with step(each.name):
                    each.apply(Context(), module)
            elif is_ours(each):
                self._apply_warily(each, module)
            else:
                with step(each.name):
                    apply_checked(each, full_context(), module)
            if each.name in self.printed:
                with step("print the IR"):
                    _dump(each, module, trial)

    def _apply_warily(self, each: ModulePass, module: ModuleOp) -> None:
        """One of our passes, which may be given IR that it was not written for."""
        with step(each.name), self._naming(each):
            check_before(each, module)
            each.apply(Context(), module)
        with step("verify the IR"), self._naming(each):
            if (fault := invalid_ir(module)) is not None:
                raise InputError(f"it left invalid IR: {fault}")

    @contextmanager
    def _naming(self, each: ModulePass) -> Generator[None]:
        try:
            yield
        except Exception as error:
            is_worded = isinstance(error, GpsimdError)
            cause = error if is_worded else InputError(f"{type(error).__name__}: {error}")
            # What comes with advice is already in the user's terms.
            failed = "" if cause.fix is not None else f"{each.name} failed: "
            raise InputError(
                f"with {self._customs()}, {failed}{cause.message}",
                where=cause.where,
                fix=cause.fix or preconditions(each),
            ) from error

    def _customs(self) -> str:
        foreign = {each.name: definition(each) for each in self.passes if not is_ours(each)}
        named = [
            name if line is None or is_installed(line.file) else f"{name} ({line})"
            for name, line in foreign.items()
        ]
        if not named:
            return "a custom pipeline"
        return f"the custom pass{'es' if len(named) > 1 else ''} {', '.join(named)}"

    @contextmanager
    def sharing_blame(self) -> Generator[None]:
        """What would be our bug with the standard passes may now be the experiment's."""
        try:
            yield
        except Exception as error:
            if not self.is_custom:
                raise
            if not isinstance(cause := error, GpsimdError):
                problem = f"the compiler could not finish: {type(error).__name__}: {error}"
                cause = CheckError(problem, fix=_BLAMES_US)
            if cause.fix is not None and _BLAMES_US not in cause.fix:
                raise
            raise type(cause)(
                f"with {self._customs()} in use, {cause.message}",
                where=cause.where,
                fix=_WHOSE_FAULT if cause.fix is not None else None,
            ) from error


def _parse(text: str, loaded: Mapping[str, UserPass]) -> list[ModulePass]:
    try:
        specs = list(parse_pipeline(text.strip()))
    except ArgSpecParseError as error:
        raise InputError(
            f"cannot parse the pipeline: {str(error).strip()}",
            fix=f"write 'a,b{{x=1 y=2}},c', with no space after a comma; {SEE_STANDARD}",
        ) from error
    return [_create(spec, loaded) for spec in specs]


def _create(spec: ArgSpec, loaded: Mapping[str, UserPass]) -> ModulePass:
    known = installed().all_passes
    if spec.name not in loaded and spec.name not in known:
        raise InputError(
            f"expected a known pass in the pipeline, found '{spec.name}'",
            fix=suggestion(spec.name, [*known, *loaded]) or "load its file with --load-pass",
        )
    with blaming_user(None, f"importing the pass {spec.name}"):
        found = loaded[spec.name] if spec.name in loaded else known[spec.name]()
    if isinstance(found, ModulePass) and not spec.parameters:
        return found
    try:
        return class_of(found).from_spec(spec)
    except Exception as error:
        raise InputError(
            f"cannot create the pass {spec}: {error}",
            where=definition(found) if spec.name in loaded else None,
            fix=f"options are the fields of its dataclass: --pipeline '...,{spec.name}{{x=1}},...'",
        ) from error


def _dump(each: ModulePass, module: ModuleOp, trial: str | None) -> None:
    """With locations, from which later passes take names and source lines."""
    label = f" [trial: {trial}]" if trial is not None else ""
    header = f"// -----// IR Dump After {type(each).__name__} ({each.name}){label} //----- //"
    print(header, printed_with_locations(module), "", sep="\n", file=sys.stderr)
