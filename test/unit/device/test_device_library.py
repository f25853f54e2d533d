"""Builds ops.so with stand-ins for Cadence's tools, and runs its objects on the simulator."""

import shutil
import struct
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from support import cadence
from unit.device.library_support import (
    ADD,
    ADD_ELSEWHERE,
    COUNT,
    OPERATORS,
    RAM_BYTES,
    RAM_START,
    REFUSE,
    RESOLVED,
    SCAN,
    SimulatedDevice,
)

from gpsimd_compiler.device.cadence import CadenceTools
from gpsimd_compiler.device.library import build_library
from gpsimd_compiler.device.linker_support import derive_package
from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.sim.operators.compiling import RUNTIME, run_tool
from gpsimd_compiler.sim.operators.xtensa import compile_object

pytestmark = pytest.mark.xtensa

SETTINGS, RING = 0x4D, 0x809C0
"""Of the simulator's firmware."""


def use_stand_ins(patch, folder):
    for name in ("XTENSA_SYSTEM", "XTENSA_CORE", "LM_LICENSE_FILE", "GPSIMD_LSP"):
        patch.delenv(name, raising=False)
    for name, value in cadence.install(folder).items():
        patch.setenv(name, value)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cadence")
    (helper := folder / "helper.c").write_text("int helper(int class) { return class + N; }\n")
    with pytest.MonkeyPatch.context() as patch:
        use_stand_ins(patch, folder)
        build_library(RESOLVED, [OPERATORS, helper], folder / "ops.so", cflags=["-DN=3"])
    return folder


@pytest.fixture(scope="module")
def device(built, tmp_path_factory):
    return SimulatedDevice(sorted(built.glob("linked/*.o")), tmp_path_factory.mktemp("device"))


def test_tools_are_called_in_order(built):
    calls = cadence.calls(built)
    assert [call[0] for call in calls] == [
        *("xt-clang++", "xt-clang", "xt-clang++", "xt-clang++"),
        *("xt-clang", "xt-nm", "xt-objdump"),
    ]
    assert ["-DN=3" in call for call in calls[:5]] == [True, True, False, False, False]
    assert calls[4][-4:] == [call[-1] for call in calls[:4]]


def test_each_site_has_a_note_with_the_address_of_its_stub(built):
    file = ELFFile(BytesIO((built / "ops.so").read_bytes()))
    symbols = file.get_section_by_name(".symtab")
    build_id, *notes = file.get_segment(2).iter_notes()
    assert build_id.n_type == "NT_GNU_BUILD_ID"
    assert [(note.n_name, note.n_namesz, note.n_descdata) for note in notes] == [
        ("Neuron", 7, struct.pack("<I", symbols.get_symbol_by_name(name)[0]["st_value"]) + text)
        for name in ("add__s0", "add__s1", "scan__s2", "count__s3", "refuse__s40")
        for text in [name.encode() + b"\0"]
    ]


@pytest.mark.parametrize("site", [ADD, ADD_ELSEWHERE], ids=["site 0", "site 1"])
def test_vector_add(device, site):
    run = device.run(site)
    assert run.error == ""
    np.testing.assert_array_equal(run.out, run.ins[0] + run.ins[1])


def test_scan_across_cores_and_its_receipts(device):
    run = device.run(SCAN, calls=3)
    assert run.error == ""
    np.testing.assert_array_equal(run.out.ravel(), np.cumsum(run.ins[0], dtype=np.int32) + 3)
    assert [receipt["prid"] for receipt in run.receipts] == list(range(8))
    for receipt in run.receipts:
        counts = [receipt[name] for name in ("calls", "site_mask", "last_site", "status")]
        assert counts == [3, 0b100, 2, 0]
        assert 0 < receipt["last_cycles"] < receipt["total_cycles"]
        assert receipt["entry_pc"] == device.addresses["scan__s2"]
        assert 0 < receipt["return_address"] % 2**30 - receipt["entry_pc"] < 64
        assert RAM_START < receipt["sp"] < RAM_START + RAM_BYTES


def test_lock_all_reduce_and_log(device):
    run = device.run(COUNT)
    assert run.error == ""
    assert run.out.tolist() == [[20 * sum(range(1, 9)), 8]] * 8
    assert all(b"core %d is done" % core in ram for core, ram in enumerate(run.rams))


@pytest.mark.parametrize(("done", "pending"), [(6, 0), (1, 0), (2, 20)])
def test_a_used_channel_comes_back_as_it_was_found(device, done, pending):
    before = device.run(ADD, calls=0, done=done + pending)
    after = device.run(ADD, calls=2, done=done, pending=pending)
    assert after.error == ""
    following = RING + 64 * (done + pending)
    assert before.registers == [(SETTINGS, RING, following - 64, following)] * 8
    # Only DESC_START differs: it has to name the descriptor at which the firmware goes on.
    assert after.registers == [(SETTINGS, following, following - 64, following)] * 8
    assert [ram[:0x2000] for ram in after.rams] == [ram[:0x2000] for ram in before.rams]


def test_an_unused_channel_points_at_the_firmwares_ring_again(device):
    before, after = (device.run(ADD, calls=calls, done=0) for calls in (0, 1))
    assert after.error == ""
    np.testing.assert_array_equal(after.out, after.ins[0] + after.ins[1])
    assert before.registers == [(SETTINGS, RING, 0, RING)] * 8
    assert [(each[0], each[1], each[3]) for each in after.registers] == [(SETTINGS, RING, RING)] * 8
    assert [ram[:0x2000] for ram in after.rams] == [ram[:0x2000] for ram in before.rams]


def test_the_published_sequence_loses_an_unused_ring_at_the_second_call(device):
    """It then takes its own last descriptor for the firmware's. docs/device-library.md says so."""
    assert "leaves the next descriptor at 0x82" in device.run(ADD, calls=2, done=0).error


def test_a_call_without_copies_leaves_the_channel_alone(device):
    run = device.run(REFUSE)
    assert run.registers == device.run(REFUSE, calls=0).registers
    assert {(r["status"], r["site_mask"], r["last_site"]) for r in run.receipts} == {(8, 0, 40)}


def test_a_failed_channel_is_not_programmed_and_shows_in_the_receipt(device):
    run = device.run(ADD, failed=True)
    assert run.error == ""
    assert [receipt["status"] for receipt in run.receipts] == [64] * 8


def test_dispatch_copies_and_failures_leave_the_scratch_tile_alone(device):
    add, refuse, scan, count = (replace(s, needs_scratch=False) for s in (ADD, REFUSE, SCAN, COUNT))
    runs = [device.run(add, calls=2), device.run(add, failed=True), device.run(refuse)]
    assert [(run.error, run.receipts[0]["status"]) for run in runs] == [("", 0), ("", 64), ("", 8)]
    assert all("uses the scratch tile" in device.run(site).error for site in (scan, count))


def test_a_barrier_that_cannot_poll_times_out(device):
    assert [receipt["status"] for receipt in device.run(SCAN, failed=True).receipts] == [64 | 1] * 8


@pytest.mark.parametrize(
    ("right", "wrong", "done", "complaint"),
    [
        ("make_current(loan.current_descriptor);", "", 6, "leaves CURR_DESC at 0x82"),
        ("words[word] = kept[word];", "(void)kept;", 6, "firmware's byte at 0x80b00 changed"),
        ("current_descriptor + kDescriptorBytes", "descriptor_start", 6, "the next descriptor"),
        ("point_at(loan.descriptor_start);", "", 0, "the next descriptor"),
        ("write_external(xtensa::kSettings, loan.settings);", "", 6, "leaves SETTINGS at 0xcd"),
        ("(pending > 0 || state == kIdle || state == kDone)", "true", 6, "channel works"),
    ],
)
def test_a_broken_restore_is_caught(built, tmp_path, right, wrong, done, complaint):
    text = (RUNTIME / "device/port.cpp").read_text()
    assert text.count(right) == 1
    (tmp_path / "port.cpp").write_text(text.replace(right, wrong))
    port = compile_object(tmp_path / "port.cpp", tmp_path / "port.o", [f"-I{RUNTIME / 'device'}"])
    # The sound port is in the runtime's one object, and gives way once its symbols are weak.
    weak = tmp_path / "weak.o"
    run_tool(["xtensa-lx106-elf-objcopy", "--weaken", built / "linked/runtime.o", weak])
    objects = [port, weak, built / "linked/sites.o", built / "linked/operator0.o"]
    assert complaint in SimulatedDevice(objects, tmp_path).run(ADD, done=done).error


@pytest.fixture
def refusal(built, tmp_path, monkeypatch):
    """Builds one operator from some C++, expects an error, and checks that nothing was written."""
    use_stand_ins(monkeypatch, tmp_path)
    compile_source = CadenceTools.compile

    def reuse_runtime(tools, source, output, cflags=()):
        if source.name == "runtime.cpp":
            return shutil.copy(built / "linked/runtime.o", output)
        return compile_source(tools, source, output, cflags)

    monkeypatch.setattr(CadenceTools, "compile", reuse_runtime)

    def build(text):
        (source := tmp_path / "op.cpp").write_text(f"#include <gpsimd/gpsimd.h>\n{text}\n")
        (output := tmp_path / "ops.so").write_text("the last good one")
        with pytest.raises(InputError) as caught:
            build_library(replace(RESOLVED, sites=(ADD,)), [source], output)
        assert output.read_text() == "the last good one"
        assert caught.value.fix
        return str(caught.value)

    return build


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("GPSIMD_OP(add) { oops; }", "op.cpp:2: xt-clang++ cannot compile this"),
        ("GPSIMD_OP(sum) {}", "calls the operator 'add', but the sources define sum"),
        ('extern "C" void puts(); GPSIMD_OP(add) { puts(); }', "use puts, which nothing defines"),
        ("int f(); int x = f();", "op.cpp: has a static constructor"),
        ("int x; int *p = &x;", "op.cpp: has a pointer in initialised data"),
        ("char table[7000]; GPSIMD_OP(add) {}", "at most 7,168 bytes of data"),
        ('GPSIMD_OP(add) {} __asm__(".text\\n.space 65536");', "at most 65,536 bytes of code"),
    ],
)
def test_unfit_operators_are_refused(refusal, text, message):
    assert message in refusal(text)


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("FAKE_XT_NM", "         w hook", "expected no undefined symbols, found hook"),
        ("FAKE_XT_OBJDUMP", " 1000040:\t0f12402d00ee0a41 \t{ nop; nop }", "(8 bytes)"),
        ("XTENSA_CORE", "other", "expected 'ncore2gp' as XTENSA_CORE, found 'other'"),
    ],
)
def test_what_the_tools_report_is_heeded(refusal, monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    assert message in refusal("GPSIMD_OP(add) {}")


def test_a_ready_package_is_used_as_it_is_and_its_layout_checked(refusal, monkeypatch, tmp_path):
    package = derive_package(tmp_path, tmp_path / "ready")
    script = package / "ldscripts/elf32xtensa.xd"
    script.write_text(script.read_text().replace("0x02000000", "0x04000000"))
    monkeypatch.setenv("GPSIMD_LSP", str(package))
    assert "NOTE 0x01, LOAD 0x04" in refusal("GPSIMD_OP(add) {}")
    assert f"-mlsp={package}" in cadence.calls(tmp_path)[-1]
