"""Arguments and results as libraries of kernels have them."""

import re

import numpy as np
import pytest

import gpsimd_compiler

SOURCE = """\
import enum
from dataclasses import dataclass
from typing import NamedTuple

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


class Mode(enum.Enum):
    OR = 1
    XOR = 2


class Pair(NamedTuple):
    shift: int
    tensor: object


@dataclass(frozen=True)
class Config(nl.NKIObject):
    mode: Mode
    masks: dict


@nki.jit
def kernel(xs, config, last=Mode.OR):
    operators = {Mode.OR: nl.bitwise_or, Mode.XOR: nl.bitwise_xor}
    out, tile = nl.ndarray(xs[0].shape, nl.int32, buffer=nl.shared_hbm), nl.load(xs[0])
    nisa.tensor_scalar(tile, tile, nl.right_shift, xs[1].shift)
    nisa.tensor_tensor(tile, tile, nl.load(config.masks["low"]), operators[config.mode])
    nisa.tensor_tensor(tile, tile, nl.load(xs[1].tensor), operators[last])
    nl.store(out, tile)
    nl.store(xs[0], tile)
    return None, out, None, xs[0]


def make_inputs(rng):
    a, b = rng.integers(0, 2**31, (2, 16, 4)).astype(np.int32)
    masks = {"low": np.full((16, 4), 255, np.int32)}
    return {"xs": [a, Pair(3, b)], "config": Config(Mode.XOR, masks), "last": Mode.OR}


def reference(xs, config, last):
    out = (xs[0] >> 3) ^ config.masks["low"] | xs[1].tensor
    return None, out, None, out
"""


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "nested.py").write_text(SOURCE)
    return path


def test_a_file_is_offloaded_and_keeps_its_signature(source):
    result = gpsimd_compiler.compile(source, offload="always", frozen=["config.masks['low']"])
    assert result.sites and result.simulate(seed=4).matches_reference
    text = result.files["kernel.py"].decode()
    assert "def kernel(xs=..., config=..., last=...)" in text
    assert re.search(r"return None, \w+, None, xs\[0\]\n", text)


@pytest.mark.parametrize(("as_file", "offload"), [(False, "always"), (True, "never")])
def test_given_objects_are_stored_in_the_folder(source, as_file, offload):
    file = gpsimd_compiler.load(source)
    inputs = file.make_inputs(np.random.default_rng(1))
    run = gpsimd_compiler.compile(
        file if as_file else file.kernel, inputs, offload=offload
    ).simulate()
    expected = file.reference(**inputs)[1]
    assert run.matches_reference and len(run.outputs) == 2
    assert all(np.array_equal(each, expected) for each in (*run.outputs, run.written["xs[0]"]))


def test_a_key_that_python_cannot_spell_is_refused(source):
    inputs = {"xs": {(0, 1): np.zeros(4, np.int32)}, "config": None}
    with pytest.raises(gpsimd_compiler.InputError, match="integers or plain words as the keys"):
        gpsimd_compiler.simulate(gpsimd_compiler.load(source).kernel, inputs)
