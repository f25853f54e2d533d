"""Builds the emitted C++ of many programs at once, since starting a compiler is the larger cost."""

import re
import tempfile
from pathlib import Path

from gpsimd_compiler.sim.operators import OperatorLibrary

BUILDS = {
    # Unoptimised code keeps every access and overflow of the source, and is quick to build.
    "host with ASan and UBSan": {"on": "host", "sanitize": True, "cflags": ("-O0", "-g0")},
    "host with race checks": {"on": "host"},
    "xtensa": {"on": "xtensa"},
}


def build(sources, level):
    """A library of the sources, each of which is the whole text of an op.cpp."""
    headers = {line for text in sources for line in re.findall(r"(?m)^#include .*", text)}
    parts = sorted(headers)
    for number, text in enumerate(sources):
        text = re.sub(r"(?m)^GPSIMD_OP\(", f"GPSIMD_OP(p{number}_", text)
        parts += ["#pragma GCC diagnostic push", f"namespace p{number} {{", text, "}"]
        parts += ["#pragma GCC diagnostic pop"]
        parts += [f"#undef {name}" for name in re.findall(r"(?m)^#define (\w+)", text)]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "op.cpp")).write_text("\n".join(parts) + "\n")
        return OperatorLibrary.build([path], **BUILDS[level])


class Share:
    """One source's operators in such a library."""

    def __init__(self, library, number, uncleared):
        self._library, self._number, self.last_cycles = library, number, None
        library.uncleared = {*library.uncleared, *(f"p{number}_{name}" for name in uncleared)}

    def call(self, name, *tiles, **options):
        return self._library.call(f"p{self._number}_{name}", *tiles, **options)
