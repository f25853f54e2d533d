"""The machine: every size, limit and time that the compiler relies on, with its source.

[aws] is AWS's documentation. [paper] was measured on a trn3 by He and Cong (arXiv:2611.11820) or
is what their toolchain does. [derived] is worked out from those, and [guess] has no source.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated as Sourced
from typing import ClassVar

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.target.cycles import Cycles
from gpsimd_compiler.target.timing import Timing

__all__ = [
    "DTYPE_CODES", "FLOAT32_EXACT", "TRN2", "TRN2_NUMBERS", "TRN3", "Cycles", "Limits", "Target",
    "Timing",
]  # fmt: skip

FLOAT32_EXACT = 1 << 24
"""Every integer up to this magnitude is a float32."""

DTYPE_CODES = {
    DType.int8: 2,
    DType.uint8: 3,
    DType.int16: 4,
    DType.uint16: 5,
    DType.bfloat16: 6,
    DType.float16: 7,
    DType.int32: 8,
    DType.uint32: 9,
    DType.float32: 10,
}
"""The types that an operator's tiles may have, numbered as in a NEFF. [paper]"""


@dataclass(frozen=True)
class Limits:
    """How much a kernel and its operators may use, in bytes."""

    sbuf_bytes: Sourced[int, "[aws] usable in a partition, as leanprover/KLR has it"] = 245_752
    psum_bytes: Sourced[int, "[aws] in a partition"] = 16 * 1024
    code_bytes: Sourced[int, "[paper] for all operators of a kernel"] = 64 * 1024
    data_bytes: Sourced[int, "[paper] for all operators of a kernel"] = 7168
    stack_bytes: Sourced[int, "[paper] more has failed on a device"] = 64 * 1024


@dataclass(frozen=True)
class Target:
    """Its `SECTIONS` may differ between targets. The rest is fixed by NKI, NEFFs or the runtime."""

    SECTIONS: ClassVar = ("limits", "timing", "cycles")

    name: str = "trn3"
    limits: Limits = field(default_factory=Limits)
    timing: Timing = field(default_factory=Timing)
    cycles: Cycles = field(default_factory=Cycles)

    partitions: int = 128  # [aws]
    quadrant: int = 32  # [aws] compute operands start at a multiple of this
    sbuf_partition_bytes: int = 256 * 1024  # [aws] also the address stride of a partition
    psum_bank_bytes: int = 2048  # [aws]

    cores: int = 8  # [aws]
    frame_bytes: int = 4096  # [guess] what the runtime and call frames take of `stack_bytes`
    runtime_code_bytes: int = 16 * 1024  # [guess] what the runtime library takes of `code_bytes`
    runtime_data_bytes: int = 1792  # [paper] the runtime's state and its log
    copy_row_bytes: int = 16 * 1024  # [paper] the longest iDMA row that was tried

    call_inputs: int = 8  # [paper]
    call_outputs: int = 8  # [paper]
    call_free_dims: int = 3  # [paper]
    call_sites: int = 256  # [derived] the call instruction has one byte for the index
    scratch_words: int = 256  # [paper]
    tile_alignment: int = 32  # [paper] NKI starts allocations at a multiple of this many bytes

    @property
    def numbers(self) -> dict[str, float]:
        """Those of its sections, by names such as `timing.marker_ns`."""
        return {
            f"{section}.{name}": number
            for section in self.SECTIONS
            for name, number in asdict(getattr(self, section)).items()
        }

    def with_numbers(self, name: str, numbers: Mapping[str, float]) -> "Target":
        sections = {section: getattr(self, section) for section in self.SECTIONS}
        for key, number in numbers.items():
            section, entry = key.split(".")
            sections[section] = replace(sections[section], **{entry: number})
        return replace(self, name=name, **sections)

    def legal_start(self, first_partition: int, count: int) -> bool:
        """Whether a compute operand of `count` partitions may start there. [aws]"""
        alignment = self.quadrant
        while alignment < count:
            alignment *= 2
        return first_partition % alignment == 0


TRN3 = Target()

TRN2_NUMBERS = {
    "limits.sbuf_bytes": (212_984, "[aws] 224 KiB, less what trn3 reserves"),
    "timing.vector_ghz": (0.96, "[aws]"),
    "timing.vector_element_cycles": (1, "[aws]"),
    "timing.vector_pair_cycles": (2, "[aws]"),
    "timing.dma_engine_bytes_per_ns": (23, "[aws]"),
}
"""Nobody has timed a trn2. These come from AWS's documentation only, and the rest is trn3's."""

TRN2 = TRN3.with_numbers("trn2", {key: number for key, (number, _) in TRN2_NUMBERS.items()})
