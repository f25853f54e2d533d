"""The marker and injection plan. At its top level it is also the paper's `sites.json`."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.utils.target import Target

from gpsimd_compiler.assumptions import Unproven
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE, mapped_tensors
from gpsimd_compiler.dialects.locations import describe, kernel_lines
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.dialects.nki.launches import programs_with
from gpsimd_compiler.json_files import Json
from gpsimd_compiler.lowering.cpp import print_operators
from gpsimd_compiler.plan_file import (
    FORMAT_VERSION,
    GENERATOR,
    Plan,
    injection_steps,
    marker_entries,
)
from gpsimd_nki import protocol

HAND_WRITTEN = "hand_written"
"""The attribute of a call that the user's kernel already had."""


def assumption_names(premises: Iterable[str]) -> list[str]:
    """Flags as reports name them: `frozen:primes`, `range:ids=0:9`, `uint32-wraps`."""
    prefixes = {"--freeze": "frozen:", "--range": "range:"}
    split = (premise.split(" ", 1) for premise in premises)
    return sorted({prefixes.get(flag, "") + value for flag, value in split})


def call_source(call: gpsimd.CallOp) -> str:
    return describe(kernel_lines([call.location]))


def calls(kernel: nki.KernelOp) -> list[gpsimd.CallOp]:
    return [op for op in kernel.walk() if isinstance(op, gpsimd.CallOp)]


def is_hand_written(call: gpsimd.CallOp) -> bool:
    return HAND_WRITTEN in call.attributes


def adds_hbm_table(kernel: nki.KernelOp) -> bool:
    """Whether `gp_hbm` is ours. A kernel that brings its own gets no generated reader of HBM."""
    return any(call.hbm and not is_hand_written(call) for call in calls(kernel))


def relied_on(kernel: nki.KernelOp) -> list[str]:
    """The names of all that its calls assume."""
    return assumption_names(premise for call in calls(kernel) for premise in call.premises)


def _tile(shape: Sequence[int], dtype: str, first_partition: int) -> Json:
    return {
        "shape": list(shape),
        "dtype": dtype,
        "partition_start": first_partition,
        "chunks": [list(chunk) for chunk in protocol.chunks(first_partition, shape[0])],
    }


def _in_place(call: gpsimd.CallOp) -> list[list[int]]:
    """[input, output] for the tiles that share a tensor, and so may rightly overlap."""
    ins, outs = enumerate(call.ins), list(enumerate(call.outs))
    return [[i, o] for i, read in ins for o, written in outs if read.tensor is written.tensor]


def _site(
    number: int, call: gpsimd.CallOp, previous: gpsimd.CallOp | None, frozen: Mapping[str, str]
) -> Json:
    sides = (call.ins, call.outs, previous.outs if previous is not None else [])
    chunks = ([protocol.chunks(tile.first_partition, tile.rows) for tile in side] for side in sides)
    markers, entry = protocol.markers(number, *chunks), f"{call.callee}__s{number}"
    site: Json = {
        "site": number,
        "kernel": call.callee,
        "entry": entry,
        "source": call_source(call),
        "instructions_replaced": call.instructions_replaced,
        "ins": [_tile(tile.shape, tile.dtype, tile.first_partition) for tile in call.ins],
        "outs": [_tile(tile.shape, tile.dtype, tile.first_partition) for tile in call.outs],
        "scratch": _tile((1, protocol.SCRATCH_WORDS), "int32", 0),
        "in_place": _in_place(call),
        "markers": marker_entries(markers),
        "injection": injection_steps(markers, entry),
        "frozen": {
            name: sha for name, sha in frozen.items() if f"--freeze {name}" in call.premises
        },
        "assumptions": assumption_names(call.premises),
    }
    if is_hand_written(call):
        site["hand_written"] = True
    if not call.needs_scratch:
        site["needs_scratch"] = False
    return site


def _operators_hash(kernel: nki.KernelOp) -> Json:
    """That an operator needs no scratch is known only of the C++ as we print it."""
    if all(call.needs_scratch for call in calls(kernel)):
        return {}
    source = print_operators(cast(ModuleOp, kernel.parent_op()))
    return {"operators_sha256": hashlib.sha256(source.encode()).hexdigest()}


def _arguments(kernel: nki.KernelOp) -> list[Json]:
    tensors = {name: nki.tensor_type(tensor) for name, tensor in kernel.tensors.items()}
    return [
        {"name": name, "dtype": tensors[name].dtype, "shape": list(tensors[name].shape)}
        if name in tensors
        else {"name": name, "constant": repr(kernel.constants[name])}
        for name in kernel.parameter_names
    ]


def make_plan(
    kernel: nki.KernelOp, sizes: Mapping[str, Any] | None = None, files: Sequence[str] = ()
) -> Plan:
    """`sizes` are those given to `make_inputs`, and `files` all those of the output folder."""
    names: dict[SSAValue, str] = {tensor: name for name, tensor in kernel.tensors.items()}
    facts = [op for op in kernel.body.ops if isinstance(op, nki.FrozenOp | nki.RangeOp)]
    frozen = {names[op.tensor]: op.sha256.data for op in facts if isinstance(op, nki.FrozenOp)}
    programs = programs_with(kernel)
    used = {
        name
        for program in programs
        for name, tensor in program.tensors.items()
        if any(not isinstance(use.operation, nki.FrozenOp | nki.RangeOp) for use in tensor.uses)
    }
    unused = [name for name in kernel.tensors if name not in used]
    sites, allowed = calls(kernel), nki.assumptions(kernel)
    mapped = mapped_tensors(kernel)
    return Plan(
        {
            "format_version": FORMAT_VERSION,
            "generator": GENERATOR,
            "target": target_of(kernel).name,
            "mark": protocol.MARK,
            "scratch_words": protocol.SCRATCH_WORDS,
            "sites": [
                _site(number, call, sites[number - 1] if number else None, frozen)
                for number, call in enumerate(sites)
            ],
            "arguments": _arguments(kernel),
            "added_arguments": [HBM_TABLE] if adds_hbm_table(kernel) else [],
            "unused_arguments": [name for name in unused if name not in mapped],
            "hbm": list(mapped),
            "frozen": frozen,
            "ranges": {
                names[op.tensor]: [bound if math.isfinite(bound) else None for bound in op.bounds]
                for op in facts
                if isinstance(op, nki.RangeOp)
            },
            "assumptions": sorted(allowed - set(Unproven)),
            "unproven": sorted(allowed & set(Unproven)),
            "sizes": dict(sizes or {}),
            "files": sorted(files),
        }
        | ({"cores": len(programs)} if len(programs) > 1 else {})
        | _operators_hash(kernel)
    )


@dataclass(frozen=True)
class PlanTarget(Target):
    """Emits `plan.json`: each call's tiles, markers and injection steps."""

    name = "gpsimd-plan"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        output.write(make_plan(nki.only_kernel(module)).text)
