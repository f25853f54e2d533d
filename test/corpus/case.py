"""What a case is: where its kernel lies, its arguments, and what it should give."""

import importlib
import importlib.util
import inspect
import os
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import ml_dtypes
import numpy as np

EXAMPLES_VARIABLE = "GPSIMD_NKI_EXAMPLES"
"""Names the folder `nki/examples` of the Neuron SDK's documentation."""

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3


@dataclass(frozen=True)
class Case:
    name: str
    kernel: str
    """`MODULE:NAME` in nkilib, `FILE.py:NAME` among the examples, or `:NAME` in wrappers.py."""
    arguments: Callable
    """From a `Draw` to the arguments by name."""
    reference: Callable | None
    """From the arguments and the number of cores to the results, in order. None skips one."""
    cores: int
    rtol: float = 0
    """Relative to the largest expected magnitude of a result, as in nki-library's tests."""
    atol: float = 0
    dense: bool = True
    """Then compiling must leave it as it is by default."""
    compared: Callable | None = None
    """From the returned arrays to those that the reference gives."""
    assume: tuple[str, ...] = ()
    broken: str | None = None
    """Why it cannot be traced, in the nkilib of April 2026."""

    @property
    def missing(self):
        """What it needs and is not here, if anything."""
        if ".py:" in self.kernel:
            return None if os.environ.get(EXAMPLES_VARIABLE) else f"${EXAMPLES_VARIABLE}"
        absent = (name for name in ("nkilib", "torch") if not _is_installed(name))
        return next(absent, None)


CASES: dict[str, Case] = {}


def _is_installed(name):
    return name in sys.modules or importlib.util.find_spec(name) is not None


def case(kernel, reference, *, cores=(1, 2), name=None, **options):
    """Makes cases of a function that gives arguments: NAME for one core, and NAME@2 for two."""

    def register(arguments):
        for count in cores:
            full_name = (name or arguments.__name__) + ("" if count == 1 else f"@{count}")
            assert full_name not in CASES, full_name
            CASES[full_name] = Case(full_name, kernel, arguments, reference, count, **options)
        return arguments

    return register


def find(path):
    """What a path like `Case.kernel` names. Call it where `nki` can be imported."""
    place, _, name = path.partition(":")
    if place.endswith(".py"):
        return runpy.run_path(str(Path(os.environ[EXAMPLES_VARIABLE], place)))[name]
    return getattr(importlib.import_module(f"nkilib.{place}" if place else "corpus.wrappers"), name)


def member(enum, name):
    return find(f"core.utils.common_types:{enum}")[name]


class Draw:
    """Repeatable random arguments."""

    def __init__(self, cores):
        self.cores = cores
        self.rng = np.random.default_rng(0)

    def normal(self, *shape, dtype=BF16, scale=1.0):
        return (self.rng.standard_normal(shape, np.float32) * scale).astype(dtype)

    def uniform(self, *shape, dtype=BF16, low=0.0, high=1.0):
        return (self.rng.random(shape, np.float32) * (high - low) + low).astype(dtype)

    def integers(self, *shape, below, dtype=np.int32):
        return self.rng.integers(0, below, shape).astype(dtype)


def wide(arguments):
    """With narrow floats as float32, in which references compute."""

    def widened(value):
        is_narrow = isinstance(value, np.ndarray) and value.dtype.kind not in "iub"
        return value.astype(np.float32) if is_narrow else value

    return {name: widened(value) for name, value in arguments.items()}


def _taken_by(function, arguments):
    parameters = inspect.signature(function).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return {k: v for k, v in wide(arguments).items() if takes_all or k in parameters}


def call_torch(function, arguments):
    """The results of a PyTorch function, as arrays, for those arguments that it takes."""
    import torch

    def tensor(value):
        if not isinstance(value, np.ndarray):
            return value
        return torch.tensor(value.astype(np.int32) if value.dtype == np.uint32 else value)

    result = function(**{k: tensor(v) for k, v in _taken_by(function, arguments).items()})
    results = result.values() if isinstance(result, dict) else result
    return [
        each.detach().double().numpy() if torch.is_tensor(each) else each
        for each in ([result] if torch.is_tensor(result) else results)
    ]


def their(path):
    """A reference of nkilib that takes the kernel's own arguments."""

    def reference(arguments, cores):
        if not _is_installed("neuron_dtypes"):
            # Many references import it, and only those for MX types use it.
            sys.modules["neuron_dtypes"] = ModuleType("neuron_dtypes")
        function = find(path)
        is_by_cores = hasattr(function, "__getitem__")
        return call_torch(function[cores] if is_by_cores else function, arguments)

    return reference


def ours(function):
    """A reference in NumPy, whose parameters are some of the kernel's."""

    def reference(arguments, _cores):
        result = function(**_taken_by(function, arguments))
        return [result] if isinstance(result, np.ndarray) else list(result)

    return reference
