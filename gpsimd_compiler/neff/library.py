"""Whether the device's loader can be expected to take a library of operators.

The rules are those of the paper's toolchain (arXiv:2611.11820). Instructions are not inspected.
"""

from __future__ import annotations

from collections.abc import Sequence

from gpsimd_compiler.neff.elf import PT_LOAD, SHT_NOTE, Elf, Note
from gpsimd_compiler.neff.shapes import Malformed, reading
from gpsimd_compiler.target import TRN3

_XTENSA = 94
_LINKED = (2, 3)
"""The file types ET_EXEC and ET_DYN."""
_BUILD_ID, _OPCODE_KERNEL, _ENTRY = 3, 1, 2
"""Note types."""
_UNPATCHED = 0xDEADBEEF
_SHF_ALLOC, _SHF_EXECINSTR = 2, 4
_PF_X, _PF_W = 1, 2
_NOT_DATA = (0x01, 0x03)
"""The top bytes of the addresses at which the link script puts code, and the loader's tables."""

_CONSTRUCTOR_SECTIONS = (".init_array", ".preinit_array", ".fini_array", ".ctors", ".dtors")
_CONSTRUCTOR_TAGS = {27: ".init_array", 28: ".fini_array", 33: ".preinit_array"}
"""The dynamic tags that give their sizes."""


def check_library(data: bytes, name: str, entries: Sequence[str]) -> None:
    """Raises `InputError`, about the file `name`, unless it is fit to serve these entries."""
    with reading(name, fix="give the ops.so that gpsimd-cc made for this NEFF's sites"):
        elf = Elf(data)
        if elf.machine != _XTENSA:
            raise Malformed(
                f"expected Xtensa code (machine {_XTENSA}), found machine {elf.machine}"
            )
        if elf.type not in _LINKED:
            raise Malformed(f"expected a linked library, found ELF type {elf.type}")
        notes = list(elf.notes())
        if not any(note[:2] == (b"GNU", _BUILD_ID) and note.descriptor for note in notes):
            raise Malformed("expected a GNU build-id, found none", fix="link with -Wl,--build-id")
        code, data_bytes = _layout(elf)
        _check_entries(_entry_addresses(notes), entries, code)
        _check_self_contained(elf)
        _check_budget("code", sum(map(len, code)), TRN3.limits.code_bytes)
        _check_budget("data", data_bytes, TRN3.limits.data_bytes)


def _layout(elf: Elf) -> tuple[list[range], int]:
    """The addresses of code, and the bytes of constants and variables."""
    if sections := [each for each in elf.sections if each.flags & _SHF_ALLOC]:
        code = [each for each in sections if each.flags & _SHF_EXECINSTR]
        rest = [
            each for each in sections if not each.flags & _SHF_EXECINSTR and each.type != SHT_NOTE
        ]
    else:
        # The link script marks data as executable too, but code is not writable.
        segments = [each for each in elf.segments if each.type == PT_LOAD]
        code = [each for each in segments if each.flags & (_PF_X | _PF_W) == _PF_X]
        rest = [each for each in segments if each.flags & (_PF_X | _PF_W) != _PF_X]
    data_bytes = sum(each.size for each in rest if each.address >> 24 not in _NOT_DATA)
    return [range(each.address, each.address + each.size) for each in code], data_bytes


def _entry_addresses(notes: Sequence[Note]) -> dict[str, int]:
    addresses: dict[str, int] = {}
    for owner, kind, descriptor in notes:
        if owner == b"Neuron" and kind == _OPCODE_KERNEL:
            raise Malformed(
                f"expected Neuron notes of type {_ENTRY}, found one of type {kind} "
                "(an opcode kernel), which the loader refuses"
            )
        if (owner, kind) != (b"Neuron", _ENTRY):
            continue
        text, end, _ = descriptor[4:].partition(b"\0")
        if not text or not end:
            raise Malformed(
                f"expected an address and a name in a Neuron note, found {descriptor[:40]!r}"
            )
        entry = text.decode(errors="replace")
        if entry in addresses:
            raise Malformed(f"expected one note for the entry {entry!r}, found more")
        addresses[entry] = int.from_bytes(descriptor[:4], "little")
    return addresses


def _check_entries(addresses: dict[str, int], entries: Sequence[str], code: list[range]) -> None:
    if missing := [entry for entry in entries if entry not in addresses]:
        raise Malformed(
            f"expected a Neuron note for {_listed(missing)}, "
            f"found {f'notes for {_listed(list(addresses))}' if addresses else 'none'}"
        )
    for entry in entries:
        if addresses[entry] == _UNPATCHED:
            raise Malformed(
                f"expected the address of {entry!r} in its note, "
                f"found the placeholder {_UNPATCHED:#x}",
                fix="patch the notes after linking, as gpsimd-cc does",
            )
        if not any(addresses[entry] in span for span in code):
            spans = ", ".join(f"{span.start:#x} to {span.stop:#x}" for span in code[:4])
            raise Malformed(
                f"expected {entry!r} to start in executable code ({spans or 'there is none'}), "
                f"found the address {addresses[entry]:#x}"
            )


def _check_self_contained(elf: Elf) -> None:
    tables = [
        name
        for name, section in zip(elf.section_names(), elf.sections, strict=True)
        if section.size and name.startswith(_CONSTRUCTOR_SECTIONS)
    ]
    tags = elf.dynamic()
    if tables := tables or [name for tag, name in _CONSTRUCTOR_TAGS.items() if tags.get(tag)]:
        raise Malformed(
            f"expected no static constructors or destructors, found {_listed(tables)}",
            fix="make global objects constexpr, or initialise them inside the operator",
        )
    if undefined := elf.undefined_symbols():
        raise Malformed(
            f"expected no undefined symbols, found {_listed(undefined)}",
            fix="define them in the library; the device has no C or C++ runtime to link with",
        )


def _check_budget(what: str, size: int, budget: int) -> None:
    if size > budget:
        raise Malformed(
            f"expected at most {budget:,} bytes of {what}, found {size:,}",
            fix=f"offload fewer regions, or give the operators less {what}",
        )


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(map(repr, names[:8])) + more
