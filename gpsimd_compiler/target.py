"""The machine: every size, limit and time that the compiler relies on, with its source.

[aws] is AWS's documentation. [paper] was measured on a trn3 by He and Cong (arXiv:2611.11820) or
is what their toolchain does. [derived] is worked out from those, and [guess] has no source.
"""

from dataclasses import dataclass

from gpsimd_compiler.dtypes import DType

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
class Timing:
    """Times in nanoseconds, and costs in cycles of the 1.2 GHz Vector and GPSIMD clock."""

    cycles_per_ns: float = 1.2  # [aws]

    # Built-in instructions: fixed cycles, then cycles per element of a partition.
    vector_fixed: float = 216  # [derived]
    vector_independent_fixed: float = 18  # [derived] straight after an unrelated instruction
    vector_per_element: float = 1.1  # [derived]
    gpsimd_fixed: float = 245  # [derived]
    gpsimd_add_per_element: float = 6  # [derived]
    gpsimd_subtract_per_element: float = 8  # [derived]
    gpsimd_multiply_per_element: float = 11  # [derived]
    gpsimd_compare_per_element: float = 12  # [derived]
    vector_dependent_ns: float = 41  # [derived] from a producer's end to the start
    gpsimd_dependent_ns: float = 95  # [derived]

    # How long a DMA keeps GPSIMD busy with descriptors.
    direct_dma_ns: float = 690  # [derived]
    indirect_dma_ns: float = 1500  # [derived]
    indirect_dma_per_index_ns: float = 2.0  # [derived]
    dma_bytes_per_ns: float = 528  # [aws]
    dma_latency_ns: float = 2200  # [derived] from issue to the start of a consumer

    # Inside an operator.
    call_ns: float = 2600  # [paper] a call with one fetch and one flush, over a built-in copy
    cycles_per_instruction: float = 1.45  # [derived] 50 cycles for about 35 instructions per id
    idma_fixed: float = 450  # [derived]
    idma_per_kb: float = 70  # [derived]
    soft_float_add: float = 117  # [paper]
    soft_float_multiply: float = 97  # [paper]
    soft_float_other: float = 50  # [guess] a conversion, rounding or comparison


@dataclass(frozen=True)
class Target:
    name: str = "trn3"

    partitions: int = 128  # [aws]
    quadrant: int = 32  # [aws] compute operands start at a multiple of this
    sbuf_partition_bytes: int = 256 * 1024  # [aws] also the address stride of a partition
    sbuf_usable_bytes: int = 245_752  # per partition, from leanprover/KLR
    psum_partition_bytes: int = 16 * 1024  # [aws]
    psum_bank_bytes: int = 2048  # [aws]

    cores: int = 8  # [aws]
    code_bytes: int = 64 * 1024  # [paper] for all operators of a kernel
    data_bytes: int = 7168  # [paper]
    stack_bytes: int = 64 * 1024  # [paper] more has failed on a device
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

    timing: Timing = Timing()

    def legal_start(self, first_partition: int, count: int) -> bool:
        """Whether a compute operand of `count` partitions may start there. [aws]"""
        alignment = self.quadrant
        while alignment < count:
            alignment *= 2
        return first_partition % alignment == 0


TRN3 = Target()
