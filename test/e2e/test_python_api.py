import numpy as np
import pytest
from support.cli import HASH, contents, gpsimd, mixer
from support.frontend import SMALL_SIZES

import gpsimd_compiler

with gpsimd_compiler.nki_modules():
    import nki
    import nki.isa as nisa
    import nki.language as nl


@nki.jit
def masked(x, masks):
    tile = nl.load(x)
    nisa.tensor_tensor(tile, tile, nl.load(masks.ap([[0, x.shape[0]], [1, 4]])), nl.bitwise_and)
    nl.store(x, tile)


INPUTS = {"x": np.full((16, 4), 255, np.int32), "masks": np.array([[1, 2, 4, 8]], np.int32)}


def test_a_function_compiles_runs_and_is_saved(tmp_path):
    result = gpsimd_compiler.compile(masked, INPUTS, frozen=["masks"], offload="always")
    assert [site.instructions_replaced for site in result.sites] == [2]
    assert result.assumptions == ("frozen:masks",) and result.plan["unused_arguments"] == ["masks"]
    run = result.simulate({"x": np.full((16, 4), 6, np.int32)})
    assert run.on == "host" and run.written["x"].tolist() == [[0, 2, 4, 0]] * 16
    assert (INPUTS["x"] == 255).all()
    with pytest.raises(gpsimd_compiler.InputError, match="frozen argument 'masks'"):
        result.simulate({"masks": INPUTS["masks"] + 1})

    result.save(tmp_path)
    assert gpsimd_compiler.simulate(tmp_path).written["x"].tolist() == [[1, 2, 4, 8]] * 16


def test_a_loaded_file_gives_what_the_command_gives(tmp_path):
    gpsimd("compile", source := mixer(tmp_path), "-o", tmp_path / "out", "--set", "rows=40")
    result = gpsimd_compiler.compile(gpsimd_compiler.load(source), sizes={"rows": 40})
    assert result.files == contents(tmp_path / "out")


def test_the_kernel_of_a_loaded_file_is_a_plain_function():
    file = gpsimd_compiler.load(HASH)
    inputs = file.make_inputs(np.random.default_rng(5), **SMALL_SIZES["ngram_hash"])
    expected = file.reference(**inputs)[0]
    result = gpsimd_compiler.compile(file.kernel, inputs, frozen=file.frozen)
    plain = gpsimd_compiler.simulate(file.kernel, inputs)
    assert (plain.on, plain.matches_reference) == ("interpreter", None)
    for run in (plain, result.simulate()):
        assert np.array_equal(run.outputs[0], expected)


def test_results_show_in_a_notebook(tmp_path):
    result = gpsimd_compiler.compile(mixer(tmp_path, name="<b>.py"))
    page = result._repr_html_()
    assert "&lt;b&gt;.py:8-9" in page and "<b>" not in page and "GPSIMD_OP" in page
    assert "int32[128, 1]" in result.simulate()._repr_html_()


@pytest.mark.parametrize(
    "options",
    [
        {"offload": "maybe"},
        {"frozen": "mask"},
        {"sizes": {"n": 1}},
        {"assume": ["x"]},
        {"frozen": 3},
        {"print_ir_after": True},
    ],
)
def test_bad_options(options):
    with pytest.raises(gpsimd_compiler.InputError):
        gpsimd_compiler.compile(masked, INPUTS, **options)


@pytest.mark.parametrize("seed", [-1, 1.5, "1", None])
def test_a_seed_is_a_whole_number(seed):
    with pytest.raises(gpsimd_compiler.InputError, match="seed of 0 or more"):
        gpsimd_compiler.simulate(masked, INPUTS, seed=seed)


@pytest.mark.parametrize("bounds", [5, ("0", "9"), range(256), (0, 1, 2)])
def test_a_range_is_two_numbers(bounds):
    with pytest.raises(gpsimd_compiler.InputError, match="two numbers"):
        gpsimd_compiler.compile(masked, INPUTS, ranges={"x": bounds})


@pytest.mark.parametrize("function", [gpsimd_compiler.compile, gpsimd_compiler.simulate])
@pytest.mark.parametrize("inputs", [INPUTS["x"], tuple(INPUTS.values())])
def test_inputs_go_by_name(function, inputs):
    with pytest.raises(gpsimd_compiler.InputError, match="by name"):
        function(masked, inputs)


@pytest.mark.parametrize("offload", ["auto", "never"])
@pytest.mark.parametrize(
    "sizes", [{"rows": np.int64(8)}, {"shape": (8,)}, {"rows": 8, "dtype": np.int32}]
)
def test_sizes_need_not_suit_json(tmp_path, sizes, offload):
    inputs = """
    def make_inputs(rng, rows=128, shape=None, dtype="int32"):
        return {"x": rng.integers(0, 9, (shape or (rows,)) + (1,), dtype), "rounds": 20}
    """
    result = gpsimd_compiler.compile(mixer(tmp_path, inputs), sizes=sizes, offload=offload)
    run = result.simulate(on="interpreter")
    assert run.matches_reference and run.outputs[0].shape == (8, 1)


@pytest.mark.parametrize("name", ["哈希.py", 'größe "2".py'])
def test_the_program_of_a_file_with_any_name_can_be_read(tmp_path, name):
    result = gpsimd_compiler.compile(mixer(tmp_path, name=name), verify=False)
    assert result.sites and result.simulate(on="interpreter").matches_reference


def test_every_public_name_exists_and_no_other():
    assert all(getattr(gpsimd_compiler, name).__name__ == name for name in gpsimd_compiler.__all__)
    assert not hasattr(gpsimd_compiler, "Job")
