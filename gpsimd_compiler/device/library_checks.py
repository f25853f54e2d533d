"""What `ops.so` must satisfy beyond `neff.library`: its segments, symbols and instructions."""

from __future__ import annotations

import re

from gpsimd_compiler.device.linker_support import USE_READY_PACKAGE
from gpsimd_compiler.device.notes import PT_NOTE
from gpsimd_compiler.neff.elf import PT_LOAD, Elf
from gpsimd_compiler.neff.shapes import Malformed

_KINDS = {PT_LOAD: "LOAD", 2: "DYNAMIC", PT_NOTE: "NOTE"}
_SEGMENTS = ["LOAD 0x01", "LOAD 0x01", "NOTE 0x01", "LOAD 0x02", "LOAD 0x03", "DYNAMIC 0x03"]
"""Code, notes twice, data, and the loader's tables twice, with the top byte of each address."""

_FUNCTION = re.compile(r"[0-9a-f]+ <(.+)>:")
_INSTRUCTION = re.compile(r"\s*([0-9a-f]+):\t([0-9a-f ]+)\t\s*(\S.*)")
_BUNDLE_BYTES = 8
_FLOAT_OR_VECTOR = re.compile(r"ivp_\w+|\w+\.[sdh]|[rw]fr")
_EXCLUSIVE = ("l32ex", "s32ex", "getex", "clrex")


def check_segments(library: bytes) -> None:
    found = [
        f"{_KINDS.get(each.type, each.type)} {each.address >> 24:#04x}"
        for each in Elf(library).segments
    ]
    if found != _SEGMENTS:
        raise Malformed(
            f"expected the segments {', '.join(_SEGMENTS)} (by the top byte of the address), "
            f"found {', '.join(found) or 'none'}",
            fix=USE_READY_PACKAGE,
        )


def check_undefined(listing: str) -> None:
    """`listing` is from `xt-nm -u`."""
    if names := [line.split()[-1] for line in listing.splitlines() if line.strip()]:
        raise Malformed(
            f"expected no undefined symbols, found {', '.join(names)}",
            fix="define them yourself: the cores have no heap and no C or C++ library",
        )


def check_instructions(listing: str) -> None:
    """`listing` is from `xt-objdump -d`. The tools encode for trn1, whose extensions hang trn3."""
    function, count = "the library", 0
    for line in listing.splitlines():
        if label := _FUNCTION.match(line):
            function = label[1]
        elif instruction := _INSTRUCTION.match(line):
            address, encoding, text = instruction.groups()
            count += 1
            _check_instruction(len(encoding.replace(" ", "")) // 2, text, function, address)
    if count == 0:
        raise Malformed(
            "expected instructions in the output of xt-objdump, found none that can be read",
            fix="report this, with the output of `xt-objdump --version`",
        )


def _check_instruction(size: int, text: str, function: str, address: str) -> None:
    mnemonic = text.split()[0]
    found = f"`{' '.join(text.split())}` ({size} bytes) in {function} at 0x{address}"
    if size >= _BUNDLE_BYTES or _FLOAT_OR_VECTOR.fullmatch(mnemonic):
        raise Malformed(
            f"expected only base instructions, found {found}, which would hang a core",
            fix="use gp::f32 in place of float, no intrinsics, and no flags that bundle or align",
        )
    if mnemonic in _EXCLUSIVE:
        raise Malformed(
            f"expected no atomics, found {found}, which would hang a core",
            fix="give each core its own bytes, and combine them after c.barrier()",
        )
