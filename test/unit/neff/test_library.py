import pytest
from support.neff.library import CODE, DATA, make_library

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.neff.library import check_library

ENTRIES = ["hash__s0", "hash__s1"]
every_layout = pytest.mark.parametrize(
    "layout", [{}, {"sections": False}, {"segments": False}], ids=["both", "segments", "sections"]
)


def refusal(data):
    with pytest.raises(InputError) as caught:
        check_library(data, "ops.so", ENTRIES)
    assert str(caught.value).startswith("ops.so: ")
    assert caught.value.fix
    return caught.value.message


@every_layout
@pytest.mark.parametrize(("what", "budget"), [("code", 65_536), ("data", 7168)])
def test_a_budget_may_be_filled_but_not_passed(layout, what, budget):
    full = make_library(["extra", *ENTRIES], **{f"{what}_bytes": budget}, **layout)
    check_library(full, "ops.so", ENTRIES)
    over = make_library(ENTRIES, **{f"{what}_bytes": budget + 1}, **layout)
    assert refusal(over) == f"expected at most {budget:,} bytes of {what}, found {budget + 1:,}"


@every_layout
@pytest.mark.parametrize(
    ("flaws", "message"),
    [
        ({"bits": 64}, "found a 64-bit little-endian one"),
        ({"big_endian": True}, "found a 32-bit big-endian one"),
        ({"machine": 3}, "expected Xtensa code (machine 94), found machine 3"),
        ({"file_type": 1}, "expected a linked library"),
        ({"build_id": False}, "expected a GNU build-id"),
        ({"note_type": 1}, "found one of type 1"),
        ({"note_type": 7}, "for 'hash__s0', 'hash__s1', found none"),
        ({"address": 0xDEADBEEF}, "found the placeholder 0xdeadbeef"),
        ({"address": DATA}, "found the address 0x2000000"),
        ({"address": CODE + 64, "code_bytes": 64}, "executable code (0x1000000 to 0x1000040)"),
        ({"constructors": ".init_array"}, "no static constructors or destructors, found '.init_a"),
        ({"undefined": ["memcpy", "__divdi3"]}, "no undefined symbols, found '__divdi3', 'memcpy'"),
        ({"entries": ["hash__s0", "x__s1"]}, "for 'hash__s1', found notes for 'hash__s0', 'x__s1'"),
        ({"entries": [*ENTRIES, "hash__s0"]}, "expected one note for the entry 'hash__s0'"),
        ({"entries": [*ENTRIES, ""]}, "expected an address and a name"),
    ],
)
def test_flaws(layout, flaws, message):
    assert message in refusal(make_library(**{"entries": ENTRIES} | flaws | layout))


@pytest.mark.parametrize("section", [".ctors", ".fini_array", ".init_array.00100"])
def test_constructors_that_only_a_section_shows(section):
    assert repr(section) in refusal(make_library(ENTRIES, constructors=section))


def test_notes_that_no_header_shows():
    assert "build-id" in refusal(make_library(ENTRIES, sections=False, segments=False))


def test_foreign_files():
    assert refusal(b"") == "expected an ELF file, found an empty file"
    assert refusal(b"!<arch>\n") == "expected an ELF file, found the bytes 21 3c 61 72"


def test_every_truncation_is_refused():
    data = make_library(ENTRIES)
    assert all(refusal(data[:size]).startswith("truncated") for size in range(4, len(data)))
