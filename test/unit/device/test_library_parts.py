"""The parts of the library's build that need no compiler."""

import shutil
from dataclasses import replace

import pytest
from support import cadence
from support.neff.library import CODE, make_library
from unit.device.library_support import ADD, ADD_ELSEWHERE, RESOLVED

from gpsimd_compiler.device.library import require_tools
from gpsimd_compiler.device.library_checks import check_instructions, check_segments
from gpsimd_compiler.device.linker_support import derive_package, with_notes
from gpsimd_compiler.device.notes import patch_notes
from gpsimd_compiler.device.site_table import site_table
from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.neff.shapes import Malformed

SCRIPT = """PHDRS { iram PT_LOAD; /* } */ dram PT_LOAD; }
SECTIONS {
  .text : { *(.text) } >iram_seg :iram
  .fini : { *(.fini) } > iram_seg
  .data : { *(.data) } >dram_seg :dram
  .dynamic : { *(.dyninfo) }
}"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.delenv("GPSIMD_LSP", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    monkeypatch.setenv("GPSIMD_TOOLS", cadence.install(tmp_path / "xt")["GPSIMD_TOOLS"])
    return tmp_path / "xt"


@pytest.mark.parametrize(
    ("missing", "message"),
    [("bin/xt-nm", "found no xt-nm in"), ("tools", "named pisplitload under .*, found none")],
)
def test_a_missing_tool_is_named_with_how_to_get_it(root, missing, message):
    require_tools()
    shutil.move(root / missing, root.parent)
    with pytest.raises(InputError, match=message) as caught:
        require_tools()
    assert "install aws-neuronx-gpsimd-tools" in caught.value.fix


def test_the_installed_package_is_copied_and_not_changed(root, tmp_path):
    scripts = root / cadence.PACKAGE / "ldscripts"
    (scripts / "elf32xtensa.xr").write_text("SECTIONS {}")
    before = (scripts / "elf32xtensa.xd").read_text()
    derived = derive_package(root, tmp_path / "lsp") / "ldscripts"
    assert (scripts / "elf32xtensa.xd").read_text() == before
    assert ".note.neuron" in (derived / "elf32xtensa.xd").read_text()
    assert (derived / "elf32xtensa.xr").read_text() == "SECTIONS {}"


def test_notes_follow_the_last_section_of_code():
    script = " ".join(with_notes(SCRIPT).split())
    assert "iram PT_LOAD; gp_note_load PT_LOAD FLAGS(4); gp_note PT_NOTE FLAGS(4); /*" in script
    assert (
        "> iram_seg .note : ALIGN(4) { KEEP(*(.note.gnu.build-id)) KEEP(*(.note.neuron)) } "
        "> iram_seg :gp_note_load :gp_note .data"
    ) in script


@pytest.mark.parametrize(
    ("removed", "message"),
    [("PHDRS", "PT_LOAD of the code"), (".dyninfo", "no .dyninfo"), (":iram", "segment 'iram'")],
)
def test_a_script_of_another_shape_is_refused(removed, message):
    with pytest.raises(Malformed, match=message):
        with_notes(SCRIPT.replace(removed, ""))


def test_patching_changes_only_the_addresses():
    entries = ["a__s1", "a__s10"]
    unpatched, patched = make_library(entries, address=0xDEADBEEF), make_library(entries)
    assert patch_notes(unpatched, {"a__s1": CODE, "a__s10": CODE + 16}) == patched
    check_segments(patched)
    with pytest.raises(Malformed, match="one unpatched note for 'a__s1', found 0"):
        patch_notes(patched, {"a__s1": CODE})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0f12 402d 00ee 0a41 \t{ nop; nop }", r"nop; nop }` \(8 bytes\) in add at 0x1000003"),
        ("0a1230        \tadd.s\tv1, v2, v3", "only base instructions"),
        ("f14230        \tl32ex\ta3, a2", "no atomics"),
    ],
)
def test_instructions_that_hang_are_refused(line, message):
    listing = "01000000 <add>:\n 1000000:\t004136        \tentry\ta1, 32\n"
    check_instructions(listing + " 1000003:\tf01d      \tretw.n\n")
    with pytest.raises(Malformed, match=message):
        check_instructions(f"{listing} 1000003:\t{line}\n")


def test_a_listing_that_cannot_be_read_does_not_pass():
    with pytest.raises(Malformed, match="found none that can be read"):
        check_instructions("1000000 entry a1, 32")


@pytest.mark.parametrize(
    ("sites", "message"),
    [
        ((), "at least one call site"),
        ((ADD, replace(ADD_ELSEWHERE, site=0)), "add__s0, found two that differ"),
        ((replace(ADD, ins=(replace(ADD.ins[0], dims=((40_000, 2),)),)),), "input 0 of site 0"),
    ],
)
def test_sites_that_no_table_can_hold_are_refused(sites, message):
    with pytest.raises(InputError, match=message):
        site_table(replace(RESOLVED, sites=sites))
