"""The operators and enums that instructions take, and sets of names that passes share."""

from gpsimd_compiler.dtypes import DType

COPIES = frozenset({"dma_copy", "tensor_copy"})
"""The instructions that give `dst` the elements of `src`, converted to its type."""
WORDS = (DType.int32, DType.uint32)
"""The types that float32 cannot hold."""

BITVEC_OPERATORS = frozenset(
    {"invert", "bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"}
)
COMPARISONS = frozenset({"equal", "not_equal", "greater_equal", "greater", "less_equal", "less"})
UNARY_OPERATORS = frozenset(
    {"invert", "abs", "square", "relu", "rsqrt", "reciprocal", "logical_not", "bypass"}
)
ALU_OPERATORS = (
    BITVEC_OPERATORS
    | COMPARISONS
    | UNARY_OPERATORS
    | {"add", "subtract", "multiply", "maximum", "minimum", "power", "abs_max", "abs_min"}
    | {"logical_and", "logical_or", "logical_xor", "average", "divide", "mod", "fmod"}
)
ACTIVATIONS = frozenset(
    {"copy", "square", "relu", "prelu", "abs", "sign", "sqrt", "rsqrt", "reciprocal", "exp", "log"}
    | {"sigmoid", "tanh", "softplus", "mish", "erf", "erf_dx", "sin", "arctan", "silu", "silu_dx"}
    | {"gelu", "gelu_dx", "gelu_apprx_tanh", "gelu_apprx_sigmoid", "gelu_apprx_sigmoid_dx"}
    | {"cos", "tan", "ceil", "floor", "trunc", "negative"}
)
OPERATOR_ALIASES = {"max": "maximum", "min": "minimum", "absolute": "abs"}
"""Other names of functions, NKI's or NumPy's, that kernels pass as operators."""

ENUMS: dict[str, dict[str, int | str]] = {
    "engine": {
        "unknown": 0,
        "tensor": 1,
        "scalar": 2,
        "gpsimd": 3,
        "dma": 4,
        "vector": 5,
        "sync": 6,
    },
    "dge_mode": {"unknown": 0, "swdge": 1, "hwdge": 2, "none": 3},
    "dma_engine": {"dma": 1, "gpsimd_dma": 2},
    "oob_mode": {"error": 0, "skip": 1},
    "reduce_cmd": {"idle": 0, "reset": 1, "reduce": 2, "reset_reduce": 3, "load_reduce": 4},
    "matmul_perf_mode": {"none": "none", "double_row": "double_row"},
}
"""Attributes of `nki.isa`. The values are NKI's, since some kernels pass them in place of names."""
