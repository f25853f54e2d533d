"""Test programs for the Xtensa simulator. Each defines `compute(const uint32_t *, uint32_t *)`."""

import random

_UNSIGNED = ("{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} & {b}", "{a} | {b}", "{a} ^ {b}", "~{a}")
_EXPRESSIONS = (
    *_UNSIGNED,
    *("{a} / ({b} | 1)", "{a} % ({b} >> {n} | 1)", "{a} % {k}", "{a} * 4 + {b}", "{a} + {k}"),
    *("{s}({a}) / {s}({b} >> 1 >> {n} | 1)", "{s}({a}) % {s}({k} >> 1 | 1)"),
    *("{a} << {n}", "{a} >> {n}", "{s}({a}) >> {n}", "{a} >> {n} & 0x3F"),
    *("{a} << {b} % {bits}", "{a} >> {b} % {bits}", "{s}({a}) >> {b} % {bits}"),
    *("{a} < {b} ? {a} : {b}", "{s}({a}) > {s}({b}) ? {a} : {b}", "{a} & {k} ? {b} : {k}"),
    *("{s}({a}) < 5 ? {b} : ~{b}", "int8_t({a})", "int16_t({a})", "__builtin_popcountll({a})"),
    *(
        "uint64_t(uint32_t({a})) * uint32_t({b}) >> 32",
        "int64_t(int32_t({a})) * int32_t({b}) >> 32",
    ),
    *("bytes[{a} % 16]", "halves[{a} % 16]", "mix({a}, {b}, {k}, {n}, {a} % 20)"),
)
_STATEMENTS = (
    *["{target} ^= {value};"] * 4,
    "if ({a} % 3 == 1) {target} += {value};",
    "for (uint32_t i = 0; i < {a} % 5; ++i) {target} += i + ({value});",
    "bytes[{a} % 16] = uint8_t({value}); halves[{b} % 16] = {target};",
)
# Recursion wraps QEMU's register file, and so many arguments spill onto the stack.
_PRELUDE = """#include <stdint.h>
__attribute__((noinline))
static uint64_t mix(uint64_t a, uint64_t b, uint64_t c, int n, int depth) {
  return depth == 0 ? a + c : (mix(b, c, a + n, n, depth - 1) >> 1) ^ b;
}
"""


def random_program(seed, functions, statements):
    """C++ without undefined behaviour, that writes 16 words for each of its functions."""
    rng = random.Random(seed)
    lines = [_PRELUDE]
    for function in range(functions):
        lines += [
            "__attribute__((noinline))",
            f"static void f{function}(const uint32_t *in, uint32_t *out) {{",
            "uint8_t bytes[16] = {}; int16_t halves[16] = {};",
            *(f"uint32_t v32_{i} = in[{i}];" for i in range(5)),
            *(f"uint64_t v64_{i} = uint64_t(in[{i + 3}]) << 32 | in[{i}];" for i in range(5)),
            *(_random_statement(rng) for _ in range(statements)),
            *(f"out[{i}] = v32_{i}; out[{i + 5}] = v64_{i}; out[{i + 10}] = v64_{i} >> 32;"
              for i in range(5)),
            "out[15] = bytes[in[0] % 16] + halves[in[1] % 16];\n}",
        ]  # fmt: skip
    calls = "".join(f"f{function}(in, out + {16 * function});" for function in range(functions))
    lines.append(f'extern "C" void compute(const uint32_t *in, uint32_t *out) {{{calls}}}')
    return "\n".join(lines)


def _random_statement(rng):
    bits = rng.choice([32, 32, 64])
    a, b = (f"v{bits}_{i}" for i in rng.sample(range(5), 2))
    constant = f"{rng.getrandbits(rng.choice([3, 8, 15, 32])) | 1}u"
    value = rng.choice(_EXPRESSIONS).format(
        a=a, b=b, k=constant, n=rng.randrange(bits), s=f"int{bits}_t", bits=bits
    )
    # The target is not an operand, so that no variable cancels itself out.
    targets = [f"v{width}_{i}" for width in (32, 64) for i in range(5)]
    target = rng.choice([name for name in targets if name not in (a, b)])
    return rng.choice(_STATEMENTS).format(target=target, value=value, a=a, b=b)


def instruction_cases():
    """Snippets that compute a4 from a4, a5 and a6. a7 points at 16 bytes that may be overwritten.

    Instructions that LLVM cannot assemble are given in bytes.
    """
    cases = [
        f"{name} a4, a5, a6"
        for name in (
            *("add", "addx2", "addx4", "addx8", "sub", "subx2", "subx4", "subx8", "add.n"),
            *("and", "or", "xor", "mull", "muluh", "mulsh", "mul16u", "mul16s"),
            *("min", "max", "minu", "maxu", "moveqz", "movnez", "movltz", "movgez"),
        )
    ]
    cases += [f"{name} a4, a5" for name in ("neg", "abs", "nsa", "nsau", "mov.n")]
    cases += [f"beqz a6, 1f; {name} a4, a5, a6; 1:" for name in ("quou", "quos", "remu", "rems")]
    immediates = {
        "addi a4, a5,": (-128, 127),
        "addi.n a4, a5,": (-1, 1, 15),
        "addmi a4, a5,": (-32768, 32512),
        "movi a4,": (-2048, 2047),
        "movi.n a4,": (-32, -1, 64, 95),
        "slli a4, a5,": (1, 15, 16, 17, 31),
        "srli a4, a5,": (0, 15),
        "srai a4, a5,": (0, 15, 16, 31),
        "sext a4, a5,": (7, 22),
        "clamps a4, a5,": (7, 22),
        "extui a4, a5,": ("0, 1", "15, 16", "16, 16", "31, 1"),
    }
    cases += [f"{start} {value}" for start, values in immediates.items() for value in values]
    for amount in ("ssl a4", ".byte 0x00, 0x34, 0x40 # ssa8b a4"):
        cases += [f"{amount}; {shift}" for shift in ("sll a4, a5", "src a4, a5, a6", "rsr a4, sar")]
    # Not after SSL, which can ask for 32 bits: QEMU 7.2 then shifts right by 0.
    for amount in ("ssr a4", "ssai 3", "ssai 31", "ssa8l a4"):
        cases += [f"{amount}; {shift}" for shift in ("srl a4, a5", "sra a4, a5", "src a4, a5, a6")]
    cases += ["extui a4, a4, 0, 5; wsr a4, sar; src a4, a5, a6"]
    cases += [".byte 0x60, 0x45, 0x62 # saltu", ".byte 0x60, 0x45, 0x72 # salt"]
    cases += [f"{name}; mov.n a4, a5" for name in ("memw", "isync", "nop", "nop.n")]
    return cases + _memory_cases() + _control_cases()


def _memory_cases():
    l32ai, s32ri = ".byte 0x42, 0xB7, 0x02", ".byte 0x62, 0xF7, 0x02"
    loads = ("l8ui a4, a7, 11", "l16ui a4, a7, 10", "l16si a4, a7, 10", "l32i.n a4, a7, 8", l32ai)
    stores = ("s8i a6, a7, 9", "s16i a6, a7, 10", "s32i.n a6, a7, 8", s32ri)
    return [f"s32i a5, a7, 8; {load}" for load in loads] + [
        f"s32i a5, a7, 8; {store}; l32i a4, a7, 8" for store in stores
    ]


def _control_cases():
    signed = (-1, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 32, 64, 128, 256)
    pairs = ("eq", "ne", "lt", "ge", "ltu", "geu", "any", "none", "all", "nall", "bc", "bs")
    conditions = [
        *(f"b{name} a5, a6" for name in pairs),
        *(f"b{name} a5" for name in ("eqz", "nez", "ltz", "gez", "eqz.n", "nez.n")),
        *(f"b{name}i a5, {value}" for name in ("eq", "ne", "lt", "ge") for value in signed),
        *(f"b{name}ui a5, {value}" for name in ("lt", "ge") for value in (32768, 65536, 2, 256)),
        *(f"b{name}i a5, {bit}" for name in ("bc", "bs") for bit in (0, 15, 16, 31)),
    ]
    body = "a6, 1f; add a4, a4, a5; 1:"
    return [
        *(f"movi a4, 1; {condition}, 1f; movi a4, 0; 1:" for condition in conditions),
        f"extui a6, a6, 0, 3; addi a6, a6, 1; loop {body}",
        f"extui a6, a6, 0, 3; loopnez {body}",
        f"srai a6, a6, 28; loopgtz {body}",
        # A branch to the end of a loop leaves it.
        "movi a6, 9; loop a6, 1f; addi a4, a4, 1; bany a4, a5, 1f; nop; 1:",
        "j 1f; movi a4, 0; 1:",
        "j 2f; .p2align 2; 1: add a4, a4, a5; ret.n; 2: mov.n a8, a0; call0 1b; mov.n a0, a8",
        "j 2f; .p2align 2; 1: add a4, a4, a6; jx a0; 2: mov.n a8, a0; call0 1b; mov.n a0, a8",
        "j 2f; .p2align 2; 1: entry a1, 32; neg a2, a2; retw; 2: mov.n a10, a5; call8 1b; "
        "mov.n a4, a10",
    ]


def assembly_program(cases):
    """Writes a word for each case, run on the first three words of the input."""
    lines = [".text", ".p2align 2", ".global compute", "compute:", "entry a1, 64"]
    for case in cases:
        lines += ["l32i a4, a2, 0", "l32i a5, a2, 4", "l32i a6, a2, 8", "or a7, a1, a1"]
        lines += [*case.split("; "), "s32i a4, a3, 0", "addi a3, a3, 4"]
    return '__asm__(R"(\n' + "\n".join([*lines, "retw"]) + '\n)");\n'
