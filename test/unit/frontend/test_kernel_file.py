import sys
from pathlib import Path

import numpy as np
import pytest
from support.frontend import EXAMPLES, traced, write

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.frontend.kernel_file import load_kernel_file

KERNEL = "def kernel(x): pass\n"


def load(tmp_path, text):
    return load_kernel_file(write(tmp_path / "k.py", text))


def test_example():
    file = load_kernel_file(EXAMPLES / "bm25.py")
    assert (file.name, file.frozen) == ("kernel", ("postings", "term_table"))
    assert (file.ops, file.cflags, file.assume, file.ranges) == (("op.cpp",), (), (), {})
    assert file.tolerance is None and file.namespace["BEST"] == 16
    assert file.source == (EXAMPLES / "bm25.py").read_bytes()


def test_declarations(tmp_path):
    file = load(
        tmp_path,
        KERNEL + "TOLERANCE = 1\nRANGES = {'x': [0, np.int64(9)]}\nASSUME = {'finite-keys'}\n"
        "OPS = ['a.cpp']\nCFLAGS = '-O2 -DN=4'",
    )
    assert (file.tolerance, file.ranges, file.assume) == (1.0, {"x": (0, 9)}, ("finite-keys",))
    assert (file.ops, file.cflags) == (("a.cpp",), ("-O2", "-DN=4"))


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("FROZEN = 'x'", 'write FROZEN = ["x"]'),
        ("FROZEN = ['xx']", "did you mean 'x'?"),
        ("RANGES = [1]", "RANGES: expected a dict"),
        ("RANGES = {'x': (3, 1)}", "low <= high for 'x', found (3, 1)"),
        ("RANGES = {'y': (0, 1)}", "expected one of x, found 'y'"),
        ("ASSUME = ['finite-key']", "did you mean 'finite-keys'?"),
        ("TOLERANCE: float = -1", "expected a number from 0 up, found -1"),
        ("TOLERANCE = '1'", "expected a number"),
        ("reference = 3", "expected a function, found 3"),
        ("def broken(:", "syntax error"),
        ("import no_such_module", "No module named 'no_such_module'"),
        ("import sys; sys.exit(0)", "sys.exit(0) was called while loading"),
        ("import neuronxcc.nki as old; old.jit", "found the legacy neuronxcc.nki.jit"),
        ("nl.zeros((1, 1), nl.int32)", "found a call outside"),
    ],
)
def test_bad_line(tmp_path, line, text):
    with pytest.raises(InputError) as caught:
        load(tmp_path, KERNEL + line + "\npass")
    assert text in str(caught.value)
    assert caught.value.where == SourceLine(str(tmp_path / "k.py"), 3)


def test_bad_file(tmp_path):
    with pytest.raises(InputError, match=r"none\.py: expected a kernel file, found no such file"):
        load_kernel_file(f"{tmp_path}/none.py:name")
    with pytest.raises(InputError, match="found a directory"):
        load_kernel_file(tmp_path)
    with pytest.raises(InputError, match=r"(?s)named 'kernel', found only other.*k\.py:other"):
        load(tmp_path, "other = nki.jit(lambda: None)")
    for content in (b"\x00\x01", b"x = '\xff'", b"# coding: none\n"):
        (tmp_path / "binary.py").write_bytes(content)
        with pytest.raises(InputError, match=r"binary\.py"):
            load_kernel_file(tmp_path / "binary.py")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffNAME = 'é'\r\ndef kernel():\r\n\tpass\r\n".encode(),
        "# coding: latin-1\nNAME = 'é'\ndef kernel(): pass".encode("latin-1"),
    ],
)
def test_encodings(tmp_path, content):
    (tmp_path / "k.py").write_bytes(content)
    file = load_kernel_file(tmp_path / "k.py")
    assert (file.namespace["NAME"], file.source) == ("é", content)
    traced(file.kernel)


def test_odd_paths(tmp_path, monkeypatch):
    write(tmp_path / "a b:c" / "k:v", KERNEL + "def other(): pass")
    monkeypatch.chdir(tmp_path)
    assert load_kernel_file("a b:c/k:v").name == "kernel"
    file = load_kernel_file("a b:c/k:v:other")
    assert (file.name, file.path) == ("other", tmp_path / "a b:c" / "k:v")


def test_folders_do_not_mix(tmp_path, monkeypatch):
    text = """
        import dataclasses, helpers, package.inner
        @dataclasses.dataclass
        class Config:
            size: "int" = helpers.SIZE
        def kernel():
            import helpers, late
            nl.ndarray((Config().size, helpers.SIZE + late.SIZE + package.inner.SIZE), nl.int32)
        if __name__ == "__main__":
            raise SystemExit
    """
    for size in (1, 2):
        write(tmp_path / str(size) / "kernel.py", text)
        for name in ("helpers.py", "late.py", "package/inner.py"):
            write(tmp_path / str(size) / name, f"SIZE = {size}")
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setitem(sys.modules, "helpers", type(sys)("helpers"))
    path, modules = list(sys.path), dict(sys.modules)

    files = [load_kernel_file(tmp_path / name / "kernel.py") for name in "12"]
    shapes = [traced(file.kernel).body.block.first_op.tensor.type.shape for file in files]
    assert shapes == [(1, 3), (2, 6)]
    assert files[0].local_modules == (Path("helpers.py"), Path("package/inner.py"))
    assert (sys.path, sys.modules) == (path, modules)
    assert not list(tmp_path.rglob("__pycache__"))


def test_inputs_and_expected(tmp_path):
    file = load(
        tmp_path,
        """
        def kernel(x): pass
        def make_inputs(rng, size=2): return {"x": rng.integers(99, size=size)}
        def reference(x):
            x += 1
            return (x,)
        """,
    )
    inputs, drawn = file.inputs(7, {"size": 3}), np.random.default_rng(7).integers(99, size=3)
    assert file.expected(inputs)[0].tolist() == (drawn + 1).tolist()
    assert inputs["x"].tolist() == drawn.tolist()
    with pytest.raises(InputError, match=r"(?s)k\.py:3: .*found 'sise'.*did you mean 'size'"):
        file.inputs(0, {"sise": 3})
    with pytest.raises(InputError, match=r"k\.py:3: ValueError while running make_inputs"):
        file.inputs(0, {"size": -1})
    with pytest.raises(InputError, match=r"k\.py:5: TypeError while running reference"):
        file.expected({"x": None})


def test_wrong_or_missing_functions(tmp_path):
    file = load(tmp_path, KERNEL + "def make_inputs(rng): return [1]\ndef reference(): return [1]")
    with pytest.raises(InputError, match=r"k\.py:3: expected make_inputs to return a dict"):
        file.inputs(0, {})
    with pytest.raises(InputError, match=r"k\.py:4: expected reference to return a list of arrays"):
        file.expected({})
    file = load(tmp_path, KERNEL)
    with pytest.raises(InputError, match="expected a function make_inputs"):
        file.inputs(0, {})
    with pytest.raises(InputError, match="expected a function reference"):
        file.expected({})
