import itertools
import random
import subprocess
import sys

import pytest
from support.neff import assembler as asm
from support.neff.checking import A, B, C, kernel_call, load, real_subgraphs, site_of, subgraph
from support.neff.files import REAL_NEFFS

from gpsimd_compiler.neff.checker.overlap import covers, overlap
from gpsimd_compiler.neff.opcodes import opcode_name
from gpsimd_compiler.neff.operands import describe, effects, events_text
from gpsimd_compiler.neff.regions import PSUM, SBUF, strided
from gpsimd_compiler.neff.slots import Slot
from gpsimd_compiler.neff.transfers import Memory


def text(code, **options):
    return describe(Slot(code), subgraph(**options), "pool")


def test_opcodes_have_names():
    assert [opcode_name(0x85), opcode_name(0xFF)] == ["KERNEL_CALL", "OPCODE_FF"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (asm.slot(0xA4), ""),
        (asm.signalling(asm.event((3, 28)), 3), "wait S[3] >= 28; then S[3] += 1"),
        (asm.event((3, 1), (5, 2)), "wait S[3] >= 1; wait S[5] >= 2"),
        (asm.slot(0xA0, (34, "BB", 21, 4), (40, "I", 9)), "then S[4] += 9"),
        (asm.slot(0xA4, (4, "4BI", 129, 7, 3, 6, 2)), "wait S[7] == r2; once read S[6] += 1"),
        (asm.extension_like_wait(4), ""),
    ],
)
def test_waits_and_updates_as_text(code, expected):
    assert events_text(Slot(code)) == expected


def test_operands_as_text():
    view = asm.Region(0x4600, ((2, 3),), first=32, partitions=8)
    assert text(asm.add_scalars("", "", view, view, view.rows(0, 8), 2.5).code) == (
        "dst=int32 SBUF p32..39 0x4600 (4 bytes x 3 every 8), "
        "src=int32 SBUF p32..39 0x4600 (4 bytes x 3 every 8), "
        "op0=add, imm0=SBUF p32..39 0x4600 (4 bytes), op1=add, imm1=2.5"
    )
    assert text(load(A, 24)) == (
        "src=HBM x 0x0 (8192 bytes), dst=SBUF p0..127 0x4000 (64 bytes), queue=q1, "
        "when done S[24] += 16"
    )
    assert text(asm.clear(3, 6)) == "S[3..6] = 0"
    assert text(asm.clear_mask([3, 40])) == "S[3, 40] = 0"


def test_a_call_shows_its_entry_and_tiles():
    site = site_of(asm.Call(0, [A], [B]))
    shown = text(kernel_call(), kernels=("op__s0",), sites=[site])
    assert shown.startswith("kernel 0 op__s0, src=SBUF p0..127 0x4000 (64 bytes), dst=SBUF p0..127")
    assert "not in the kernel list" in text(kernel_call(number=1), kernels=("op__s0",))


def test_each_source_has_its_own_type():
    narrow = asm.Region(C.offset, dtype="int8")
    code = Slot(asm.add("", "", A, B, narrow).code)
    accesses = effects(code, Memory(subgraph())).accesses
    assert [(region.start, region.run, writes) for region, writes in accesses] == [
        (0x4000, 64, True),
        (0x5000, 64, False),
        (0x6000, 16, False),
    ]


def test_overlap_is_exact_for_any_strides():
    rng, outcomes = random.Random(0), set()

    def sample():
        start, run = rng.randrange(200, 230), rng.randint(1, 4)
        dims = [(rng.randint(-20, 20), rng.randint(1, 3)) for _ in range(rng.randrange(4))]
        axes = [[step * n for n in range(count)] for step, count in dims]
        expanded = {start + sum(parts) for parts in itertools.product(range(run), *axes)}
        return strided(SBUF, 1, start, run, dims), expanded

    for _ in range(3000):
        (first, ours), (second, theirs) = sample(), sample()
        assert overlap(first, second) == bool(ours & theirs)
        assert not covers(first, second) or ours >= theirs
        outcomes.add((overlap(first, second), covers(first, second)))
    assert len(outcomes) == 3


def test_any_bytes_can_be_described():
    rng, graph = random.Random(0), subgraph()
    for opcode, zeros in itertools.product(range(256), (0, 0.5, 0.8, 0.9) * 5):
        rest = (0 if rng.random() < zeros else rng.randrange(256) for _ in range(63))
        slot = Slot(bytes([opcode, *rest]))
        assert (describe(slot, graph, "pool") + events_text(slot)).isprintable()


def test_decoding_needs_no_numpy():
    code = "import sys, gpsimd_compiler.neff.operands; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("name", REAL_NEFFS)
def test_real_operands_lie_within_their_memories(name):
    graph = real_subgraphs(name)[0]
    memory, variables = Memory(graph), graph.definition["var"].items()
    sizes = {f"HBM {key}": each.get("size") for key, each in variables}
    sizes |= {f"local {key}": size for key, size in sizes.items()}
    sizes |= {SBUF: 224 * 1024, PSUM: 0x4000}
    spills = [each for _, each in variables if each["type"] == "virtual"]
    sizes["scratch HBM"] = max((e["backing_variable_off"] + e["size"] for e in spills), default=0)
    for engine, stream in graph.streams.items():
        for slot in {slot[:1] + slot[12:]: slot for slot in stream}.values():
            is_transfer = slot.opcode in (0xD4, 0xC1)
            used = memory.transfer(engine, slot).effects if is_transfer else effects(slot, memory)
            assert used.unknown is None
            assert all(region.end <= sizes[region.space] for region, _ in used.accesses)


def test_a_real_matmul_reads_what_was_loaded_and_its_result_is_stored():
    graph = real_subgraphs("matmul_small")[0]
    memory = Memory(graph)
    accesses = {True: [], False: []}
    for engine, stream in graph.streams.items():
        for slot in stream:
            is_dma = slot.opcode == 0xD4
            used = memory.transfer(engine, slot).effects if is_dma else effects(slot, memory)
            for region, writes in used.accesses:
                accesses[writes] += [region] * (region.space in (SBUF, PSUM))
    assert len(accesses[False]) == 11
    for writes, ours in accesses.items():
        assert all(any(overlap(one, other) for other in accesses[not writes]) for one in ours)
