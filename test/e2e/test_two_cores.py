import io

import numpy as np
import pytest
from support.cli import gpsimd
from xdsl.context import Context
from xdsl.parser import Parser

import gpsimd_compiler
from gpsimd_compiler.dialects.nki import NKI
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.lowering.nki_source import NkiSourceTarget

with gpsimd_compiler.nki_modules():
    import nki
    import nki.isa as nisa
    import nki.language as nl

SOURCE = """\
import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def halves(x):
    core, rows = nl.program_id(0), x.shape[0] // nl.num_programs(0)
    mixed = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm)
    out = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm)
    own = nl.ndarray((rows, 1), x.dtype, buffer=nl.private_hbm)
    tile, shifted = nl.load(x[nl.ds(core * rows, rows), :]), nl.ndarray((rows, 1), x.dtype)
    for step in range(12 + core):
        nisa.tensor_scalar(shifted, tile, nl.right_shift, step + 1)
        nisa.tensor_tensor(tile, tile, shifted, nl.bitwise_xor)
    nl.store(own, tile)
    nl.store(mixed[nl.ds(core * rows, rows), :], tile)
    nisa.core_barrier(mixed, (0, 1))
    theirs = nl.load(mixed[nl.ds((1 - core) * rows, rows), :])
    nisa.tensor_tensor(theirs, theirs, nl.load(own), nl.bitwise_and if core else nl.bitwise_or)
    nisa.sendrecv(theirs, tile, 1 - core, 1 - core, 0)
    nl.store(out[nl.ds(core * rows, rows), :], tile)
    return out


def make_inputs(rng):
    return {"x": rng.integers(0, 2**31, (256, 1)).astype(np.int32)}


def reference(x):
    halves = np.split(x, 2)
    for core, half in enumerate(halves):
        for step in range(12 + core):
            half ^= half >> (step + 1)
    return [np.concatenate([halves[0] & halves[1], halves[0] | halves[1]])]
"""
X = {"x": np.arange(8, dtype=np.int32).reshape(2, 4)}


def kernel_file(tmp_path, launch="halves[2]"):
    (path := tmp_path / "halves.py").write_text(f"{SOURCE}\n\nkernel = {launch}\n")
    return path


def test_both_programs_print_back_as_one_function(tmp_path):
    file = gpsimd_compiler.load(kernel_file(tmp_path))
    module = trace(file.kernel, file.inputs())
    (context := Context(allow_unregistered=True)).load_dialect(NKI)
    parsed = Parser(context, "\n".join(map(str, module.ops))).parse_module()
    parsed.verify()
    NkiSourceTarget().emit(context, parsed, text := io.StringIO())
    assert text.getvalue().count("@nki.jit") == 1
    (printed := tmp_path / "printed.py").write_text(text.getvalue())
    again = trace(gpsimd_compiler.load(f"{printed}:halves").kernel, file.inputs())
    assert again.is_structurally_equivalent(module)


@pytest.mark.parametrize(
    ("launch", "flags"), [("halves[2]", ()), ("halves", ("--lnc", "2", "--offload", "always"))]
)
def test_the_source_is_kept_and_its_folder_runs_on_two_cores(tmp_path, launch, flags):
    source, folder = kernel_file(tmp_path, launch), tmp_path / "out"
    gpsimd("compile", source, "-o", folder, *flags)
    assert (folder / "kernel.py").read_bytes() == source.read_bytes()
    assert "offload needs one core for now" in (folder / "report.html").read_text()
    assert gpsimd_compiler.simulate(folder).matches_reference
    assert gpsimd_compiler.simulate(source, lnc=2, on="host").matches_reference


def test_the_report_says_what_each_core_could_gain(tmp_path):
    result = gpsimd_compiler.compile(kernel_file(tmp_path))
    assert not result.sites and result.modelled_us.before == result.modelled_us.after
    gains = {each.reason: each for each in result.declined if "one core" in each.reason}
    assert list(gains) == [f"{on}offload needs one core for now" for on in ("on core 0, ", "")]
    assert all(each.modelled_us.after < each.modelled_us.before for each in gains.values())
    assert f"would go from {result.modelled_us.before:.1f} to" in result.warnings[0]


@nki.jit
def passing_back_and_forth(x):
    core = nl.program_id()
    tile, other = nl.load(x[core : core + 1, :]), nl.ndarray((1, 4), x.dtype)

    def body(_):
        nisa.sendrecv(tile, other, 1 - core, 1 - core, 3)
        nisa.tensor_scalar(tile, other, nl.multiply, 2 + core)

    nl.fori_loop(0, 3, body)
    nl.store(x[core : core + 1, :], tile)


def test_cores_wait_inside_run_time_loops_and_share_their_arguments():
    result = gpsimd_compiler.compile(passing_back_and_forth, X, lnc=2)
    expected = (X["x"][::-1] * [[12], [18]]).tolist()
    assert result.plan["cores"] == 2 and result.simulate().written["x"].tolist() == expected


def test_a_barrier_of_one_core_waits_for_nobody():
    def alone(x):
        nisa.core_barrier(x, 0)
        nisa.core_barrier(x, (0,))
        return x

    assert np.array_equal(gpsimd_compiler.simulate(alone, X).outputs[0], X["x"])


@nki.jit
def mistaken(x, fault):
    core, tile = nl.program_id(), nl.load(x)
    out = nl.ndarray((2, 4 + core * (fault == "shape")), x.dtype, buffer=nl.shared_hbm)
    if fault == "pipe":
        nisa.sendrecv(tile, nl.load(x), 1 - core, 1 - core, core)
    if core == 0:
        nisa.core_barrier(out, (0, 1))
    return out


@pytest.mark.parametrize(
    ("fault", "lnc", "message"),
    [
        ("barrier", 2, r"deadlock: core 0 waits in core_barrier at .*:\d+, and core 1 has finis"),
        ("pipe", 2, "core 0 waits in sendrecv at .*, and core 1 waits in sendrecv"),
        ("shape", 2, r"found int32\[2, 4\] on core 0 and int32\[2, 5\] on core 1"),
        ("barrier", 1, "expected a second core for core_barrier"),
        ("barrier", 3, "expected a launch on 1 or 2 cores, found 3"),
    ],
)
def test_cores_that_disagree_get_a_clear_error(fault, lnc, message):
    with pytest.raises((gpsimd_compiler.CheckError, gpsimd_compiler.InputError), match=message):
        gpsimd_compiler.simulate(mistaken, X | {"fault": fault}, lnc=lnc)
