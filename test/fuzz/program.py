"""What the fuzzer checks. A *source* of programs is a function from a seed to a `Program`."""

import base64
import re
import zlib
from dataclasses import dataclass, field

import numpy as np
from support.regions import Case

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.module_target import set_target
from gpsimd_compiler.frontend.stand_in import nki_modules
from gpsimd_compiler.passes.analysis.samples import give_samples
from gpsimd_compiler.target import TRN3

_DIVIDER = "\n\n# The inputs and promises.\n"
_MOST_LISTED = 300


@dataclass(frozen=True)
class Program:
    text: str
    """A Python file that defines `kernel`. It may import `nki`."""
    inputs: dict
    """The arguments. They keep every promise below."""
    frozen: tuple = ()
    ranges: dict = field(default_factory=dict)
    assume: tuple = ()
    """Names for `--assume` and for `--unproven`."""
    offload: str = "always"
    machine: dict = field(default_factory=dict)
    """Other numbers for the target, under which the passes make choices that are otherwise rare."""
    samples: tuple = ()
    """Each has other values for some arguments, on which the same build also runs."""

    def every_sample(self):
        return [self.inputs, *(self.inputs | changed for changed in self.samples)]

    def case(self):
        kernel = _executed(self.text)["kernel"]
        return Case(kernel, self.inputs, self.frozen, self.ranges, self.assume)

    def module(self, case):
        """Traced, with the promises, the target and the samples that the driver would give it."""
        module = case.module()
        if self.machine:
            set_target(module, TRN3.with_numbers("fuzzed", self.machine))
        give_samples(nki.only_kernel(module), self.inputs.get)
        return module

    def file_text(self, remark):
        """A kernel file that is also a lit test, which passes once every level agrees."""
        lines = [
            *(f"# {line}" for line in remark.splitlines()),
            "# RUN: %fuzz check %s",
            self.text.strip() + _DIVIDER + "import base64, zlib, ml_dtypes, numpy as np\n",
            f"FROZEN, RANGES = {list(self.frozen)}, {self.ranges}",
            f"ALLOWED, OFFLOAD = {list(map(str, self.assume))}, {self.offload!r}",
            f"MACHINE = {self.machine}\n",
            "def make_inputs(rng):\n    return {",
            *_entries(self.inputs),
            "    }\n",
        ]
        if self.samples:
            listed = (
                line for each in self.samples for line in ("    {", *_entries(each), "    },")
            )
            lines += ["SAMPLES = (", *listed, ")\n"]
        return "\n".join(lines)

    @staticmethod
    def of_file_text(text):
        found = _executed(text)
        promises = tuple(found["FROZEN"]), found["RANGES"], tuple(found["ALLOWED"])
        kernel = re.sub(r"\A(#.*\n)*", "", text).partition(_DIVIDER)[0]
        options = found["OFFLOAD"], found.get("MACHINE", {}), found.get("SAMPLES", ())
        return Program(kernel + "\n", found["make_inputs"](None), *promises, *options)


def _executed(text):
    namespace = {"__name__": "fuzzed"}
    with nki_modules():
        exec(compile(text, "fuzzed.py", "exec"), namespace)
    return namespace


def _entries(arguments):
    return [f"        {name!r}: {_literal(value)}," for name, value in arguments.items()]


def _literal(value):
    if not isinstance(value, np.ndarray):
        return repr(value)
    dtype, bits = repr(value.dtype.name), f"uint{8 * value.itemsize}"
    if value.size > _MOST_LISTED:
        packed = base64.b64encode(zlib.compress(value.tobytes(), 9))
        flat = f"np.frombuffer(zlib.decompress(base64.b64decode({packed})), {dtype}).copy()"
    elif value.dtype.kind in "iu" or (value.dtype == np.float32 and np.isfinite(value).all()):
        flat = f"np.array({value.ravel().tolist()}, {dtype})"
    else:
        flat = f"np.array({value.ravel().view(bits).tolist()}, {bits!r}).view({dtype})"
    return f"{flat}.reshape({value.shape})"
