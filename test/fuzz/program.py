"""What the fuzzer checks. A *source* of programs is a function from a seed to a `Program`."""

from dataclasses import dataclass, field

from region_support import Case

from gpsimd_compiler.frontend.stand_in import nki_modules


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

    def case(self):
        namespace = {"__name__": "fuzzed"}
        with nki_modules():
            exec(compile(self.text, "fuzzed.py", "exec"), namespace)
        return Case(namespace["kernel"], self.inputs, self.frozen, self.ranges, self.assume)
