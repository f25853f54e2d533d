"""`gp.call` and the marker protocol of arXiv:2611.11820."""

import struct
import subprocess
import sys

import pytest
from support.frontend import fake_sdk, instructions, nl, tile, traced

import gpsimd_nki as gp
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import CallOp
from gpsimd_compiler.dialects.nki.rules import violations
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.target import TRN3
from gpsimd_nki import protocol
from gpsimd_nki.protocol import Role, chunks, markers, tag


def expanded(kernel):
    return nki.only_kernel(trace(kernel, {}, expand_markers=True))


def tag_of(arguments):
    return arguments.get("value", arguments.get("operand1"))


def test_tag():
    assert tag(0, Role.JOIN, 0, 0) == 1051136
    assert struct.pack("<f", 1051136) == bytes.fromhex("00508049")
    assert tag(2, Role.TOUCH, 3, 1) == 2**20 + 8192 + 512 + 96 + 1
    with pytest.raises(ValueError, match="site number from 0 to 255, found 256"):
        tag(256, Role.START, 0, 0)


@pytest.mark.parametrize(
    ("first", "count", "expected"),
    [
        (0, 60, [(0, 32), (32, 28)]),
        (5, 40, [(-5, 32), (27, 13)]),
        (0, 128, [(0, 128)]),
        (0, 100, [(0, 64), (64, 32), (96, 4)]),
        (32, 96, [(0, 32), (32, 64)]),
    ],
)
def test_chunks(first, count, expected):
    assert chunks(first, count) == expected


def test_every_chunk_is_a_legal_operand():
    for first in range(128):
        for count in range(1, 129 - first):
            assert all(TRN3.legal_start(first + at, size) for at, size in chunks(first, count))


def test_limits_are_the_targets():
    ours = (protocol.MAX_SITES, protocol.MAX_INPUTS, protocol.MAX_OUTPUTS)
    assert ours == (TRN3.call_sites, TRN3.call_inputs, TRN3.call_outputs)
    assert (TRN3.scratch_words, TRN3.partitions) == (protocol.SCRATCH_WORDS, protocol.PARTITIONS)


def test_order_markers_count_chunks_across_outputs():
    found = markers(1, [], [chunks(0, 1)], [chunks(0, 127)] * 11)
    assert [(m.arg, m.chunk) for m in found if m.role is Role.ORDER][30:] == [
        (0, 30),
        (0, 31),
        (1, 0),
    ]


def two_sites():
    a, b, c = (
        nl.ndarray((rows, 4), nl.int32, name=n) for rows, n in ((60, "a"), (64, "b"), (8, "c"))
    )
    gp.call("first", ins=[a], outs=[b[5:45, 1:3]])
    gp.call("second", ins=[], outs=[c])


def test_call_is_one_op():
    first, second = (op for op in traced(two_sites).body.ops if isinstance(op, CallOp))
    assert (first.callee, first.outs[0].shape, second.ins) == ("first", (40, 2), [])


def test_markers_in_full():
    def spell(view):
        owner = view.tensor.owner
        name = (
            owner.label.data
            if owner.label
            else {(1, 256): "scratch"}.get(view.storage.shape, "tok")
        )
        return f"{name}+{view.offset}" + "".join(f" {s}x{n}" for s, n in view.pattern)

    ops = instructions(expanded(two_sites))
    found = [
        (tag_of(op.arguments) - 2**20, *(spell(access.target) for access in op.accesses()))
        for op in ops
    ]
    tok0, scratch = "tok+0 1x1 1x1", "scratch+0 256x1 1x256"
    assert found == [
        (0, "tok+0 1x128 1x1"),
        (512, "a+0 4x32 1x4", "a+0 4x32 1x4", "tok+0 1x32 1x1"),
        (1024, tok0, "a+0 4x1 1x1", tok0),
        (513, "a+128 4x28 1x4", "a+128 4x28 1x4", "tok+0 1x28 1x1"),
        (1025, tok0, "a+128 4x1 1x1", tok0),
        (1536, scratch, "tok+0 1x1 0x256", tok0),
        (2048, tok0, "scratch+0 256x1 1x1", tok0),
        (2560, "b+1 4x32 1x2", "b+1 4x32 1x2", "tok+0 1x32 1x1"),
        (2561, "b+129 4x13 1x2", "tok+0 1x13 0x2", "tok+0 1x13 1x1"),
        (4096, "tok+0 1x128 1x1"),
        (4096 + 3072, tok0, "b+1 4x1 1x1", tok0),
        (4096 + 3073, tok0, "b+129 4x1 1x1", tok0),
        (4096 + 1536, scratch, "tok+0 1x1 0x256", tok0),
        (4096 + 2048, tok0, "scratch+0 256x1 1x1", tok0),
        (4096 + 2560, "c+0 4x8 1x4", "tok+0 1x8 0x4", "tok+0 1x8 1x1"),
    ]
    for op, (number, *_) in zip(ops, found, strict=True):
        arguments = op.arguments
        assert op.instruction == ("tensor_scalar" if number % 4096 else "memset")
        assert arguments["engine"] == "gpsimd" and type(tag_of(arguments)) is float
        assert arguments.get("op0", "add") == arguments.get("op1", "add") == "add"


@pytest.mark.parametrize("rows", [1, 32, 33, 60, 64, 100, 127, 128])
def test_markers_break_no_rule(rows):
    def kernel():
        for _ in range(2):
            gp.call("op", [tile(rows, 2, 3)], [tile(rows, 5, dtype="bfloat16")])

    assert [message for op in expanded(kernel).walk() for message in violations(op)] == []


def test_sites_restart_on_each_of_our_traces():
    assert str(expanded(two_sites)) == str(expanded(two_sites))


def test_under_the_real_package_sites_restart_on_each_trace():
    with fake_sdk() as real:
        import nki.isa
        import nki.language as language

        @real.jit
        def helper(a):
            gp.call("op", ins=[a], outs=[a])

        @real.jit
        def kernel():
            a = language.ndarray((64, 4), language.int32)[5:45]
            helper(a)
            gp.call("op", ins=[a], outs=[a])
            language.fori_loop(0, 1, lambda _: helper(a))

        kernel.compile()
        kernel.compile()
        ours = [tag_of(op.arguments) for op in instructions(expanded(kernel))]
        a = [chunks(5, 40)]
        assert ours == [m.tag for site in range(3) for m in markers(site, a, a, a if site else [])]
        assert [[tag_of(given) for _, given in each] for each in real.traces] == [ours] * 4
        assert real.traces[0][0][1]["engine"] is nki.isa.engine.gpsimd

        in_hbm = language.ndarray((1, 1), language.int32, language.shared_hbm)
        for arguments, message in [
            (("1st", [], [in_hbm]), "C identifier"),
            (("op", [], []), "1 to 8 outputs, found 0 and 0"),
            (("op", [], [in_hbm]), "every tile in sbuf"),
        ]:
            with pytest.raises(ValueError, match=message):
                real.jit(lambda *given: gp.call(*given)).compile(*arguments)
        with pytest.raises(RuntimeError, match="found one outside"):
            gp.call("op", [], [in_hbm])


def test_importing_needs_no_other_package():
    check = "import sys, gpsimd_nki; assert not {'xdsl', 'nki', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
