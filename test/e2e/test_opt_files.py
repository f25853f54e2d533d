"""How `gpsimd-opt` reads and writes files."""

import codecs
from unittest import mock

import pytest
from support.cli import MIXER, MIXER_INPUTS
from support.frontend import write

from gpsimd_compiler import opt

MODULE = "builtin.module {\n}\n"


def gpsimd_opt(*arguments):
    with mock.patch("sys.argv", ["gpsimd-opt", *map(str, arguments)]):
        opt.main()


def test_a_failure_leaves_the_output_as_it_was(tmp_path):
    (source := tmp_path / "cut.mlir").write_text(MODULE[:-2])
    (output := tmp_path / "out.mlir").write_text("earlier")
    with pytest.raises(SystemExit):
        gpsimd_opt(source, "-o", output)
    assert output.read_text() == "earlier"


def test_the_output_may_be_the_input_which_may_have_a_byte_order_mark(tmp_path):
    (source := tmp_path / "same.mlir").write_bytes(codecs.BOM_UTF8 + MODULE.encode())
    gpsimd_opt(source, "-o", source)
    assert source.read_text().strip() == MODULE.strip()


def test_the_output_keeps_its_permissions_and_links(tmp_path):
    (source := tmp_path / "in.mlir").write_text(MODULE)
    (output := tmp_path / "out.mlir").touch(0o600)
    (symbolic := tmp_path / "symbolic.mlir").symlink_to(output)
    (hard := tmp_path / "hard.mlir").hardlink_to(output)
    gpsimd_opt(source, "-o", symbolic)
    assert hard.read_text().strip() == MODULE.strip()
    assert symbolic.is_symlink() and output.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_may_be_named(name, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (source := tmp_path / "in.mlir").write_text(MODULE)
    gpsimd_opt(source, "-o", name)
    assert capsys.readouterr().out.strip() == MODULE.strip()


def test_another_encoding_is_refused_with_the_files_name(tmp_path, capsys):
    (source := tmp_path / "wide.mlir").write_text(MODULE, "utf-16")
    with pytest.raises(SystemExit):
        gpsimd_opt(source)
    assert "wide.mlir" in capsys.readouterr().err


def test_a_kernel_is_chosen_by_name(tmp_path, capsys):
    source = write(tmp_path / "k.py", MIXER.replace("def kernel", "def mix") + MIXER_INPUTS)
    gpsimd_opt(f"{source}:mix")
    assert "nki.kernel @mix" in capsys.readouterr().out
