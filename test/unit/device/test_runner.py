"""The libnrt runner, against stand-ins that check each call and register write."""

import fcntl
import itertools
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from support.nrt import command_in, entry_offset, install, run_in

from gpsimd_compiler.device.runner import runner_command
from gpsimd_compiler.diagnostics import InputError

X = np.arange(64, dtype=np.uint8).view(np.int16).reshape(4, 8)
PLAIN = "k.neff --in x=x.npy --expect output_0=y.npy --sites 2 --iters 2"
# `a` fits 16 MB. `b` crosses a multiple of 32 MB, so it needs 64 MB.
TABLES = {"a": 0x4_0100_0040, "b": 0x4_05FF_FFF0}


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """Built once for all of pytest-xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "fake_nrt"
    folder.mkdir(exist_ok=True)
    with open(folder / "environment", "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not file.read():
            file.writelines(f"{name}={value}\n" for name, value in install(folder).items())
        file.seek(0)
        return dict(line.split("=", 1) for line in file.read().splitlines())


@pytest.fixture(scope="session")
def command(environment):
    return command_in(environment)


def write_kernel(tables=None, sites=2, parameter_bytes=64):
    """Writes the NEFF and the expected output, and returns the arguments that the tables need."""
    tables = tables or {}
    lines = [str(sites), "in x 64 1000", *(f"in {name} 64 {at:x}" for name, at in tables.items())]
    lines += [f"in gp_hbm {parameter_bytes} 2000"] if tables else []
    Path("k.neff").write_text("\n".join([*lines, "out output_0 64 3000"]))
    np.save("y.npy", (X.view(np.uint8) + np.uint8((1 + 63 * len(tables)) % 256)).view(np.int16))
    return "".join(f" --in {name}=x.npy --hbm {name}" for name in tables)


@pytest.fixture
def run(command, tmp_path, monkeypatch):
    """Runs on a fresh stand-in machine, and checks that no mapping is left."""
    monkeypatch.chdir(tmp_path)
    Path("version").write_text("2.31.7.0\n")
    Path("neuron0").touch()
    np.save("x.npy", X)
    write_kernel()

    def run(arguments=PLAIN, start=command, left=(), **settings):
        result = run_in(tmp_path, [*start, *arguments.split()], settings)
        assert result.still_mapped == list(left)
        return result

    return run


def mapping(tpb, entry, *words):
    start = entry_offset(tpb, entry)
    return [(start, 0), *((start + 4 * i, word) for i, word in enumerate(words, 1)), (start, 1)]


def assert_error(result, message):
    assert (result.status, result.out.splitlines()[-1]) == (2, "RESULT: FAIL")
    assert message in result.err


def test_a_pass_makes_exactly_these_writes_and_calls(run):
    result = run(PLAIN + write_kernel(TABLES) + " --profile run.ntff")
    assert (result.status, result.out.splitlines()[-1], result.err) == (0, "RESULT: PASS", "")
    expected = [
        *mapping(1, 38, 0xFE000000, 0xFF, 0xD0000000, 0, 0, 0x30),
        *mapping(4, 38, 0xFE000000, 0xFF, 0xD0000000, 0, 0, 0x8020),
    ]
    for tpb in (1, 4):
        expected += mapping(tpb, 39, 0xFF000000, 0xFF, 0xE4000000, 0, 0x01000000, 4)
        expected += mapping(tpb, 35, 0xFC000000, 0xFF, 0xE0000000, 0, 0x04000000, 4)
    cleared = [(4, 35), (4, 39), (1, 35), (1, 39), (4, 38), (1, 38)]
    assert result.writes == expected + [(entry_offset(*entry), 0) for entry in cleared]
    assert "environment 0 ERROR 30" in result.trace
    calls = [line.split()[0].removeprefix("nrt_") for line in result.trace if "_set" not in line]
    assert " ".join(call for call, _ in itertools.groupby(calls)) == (
        "get_version open init environment get_instance_info load write get_model_tensor_info "
        "tensor_allocate tensor_write tensor_get_device_allocation_info write tensor_write "
        "execute tensor_read tensor_write profile_start execute profile_stop tensor_read "
        "write unload close"
    )


def test_an_argument_that_is_written_in_place_has_one_buffer(run):
    Path("k.neff").write_text("2\nin x.must_alias_input 64 1000\nout x 64 1000")
    result = run("k.neff --in x.must_alias_input=x.npy --expect x=y.npy --sites 2")
    assert (result.status, result.err) == (0, "")


def test_fourteen_tensors_take_the_entries_in_order(run):
    result = run(PLAIN + write_kernel({f"t{k}": (k + 1) << 32 for k in range(14)}))
    assert result.status == 0
    entries = [38, 39, 35, 34, 31, 30, 27, 26, 23, 22, 19, 18, 15, 14, 11]
    enabled = [at for at, value in result.writes if value == 1 and at >= entry_offset(4, 0)]
    assert [at for at in enabled if (at - entry_offset(4, 0)) % 28 == 0] == [
        entry_offset(4, entry) for entry in entries
    ]


def test_a_mismatch_is_located_and_saved(run):
    right = np.load("y.npy")
    wrong = right.copy()
    wrong[0, 3] = 0
    np.save("y.npy", wrong)
    result = run(PLAIN + " --save out/put")
    assert (result.status, result.out.splitlines()[-1]) == (1, "RESULT: FAIL")
    assert "output_0 differs in 2 of 64 bytes; byte 6 is 0x07, expected 0x00" in result.out
    np.testing.assert_array_equal(np.load("out/put/output_0.npy"), right, strict=True)


def test_an_output_without_an_expectation_is_saved_as_bytes(run):
    assert run("k.neff --in x=x.npy --save out --quiet").out == "RESULT: PASS\n"
    expected = np.arange(1, 65, dtype=np.uint8)
    np.testing.assert_array_equal(np.load("out/output_0.npy"), expected, strict=True)


def test_receipts_and_logs_are_printed_and_stale_ones_erased(run):
    result = run(PLAIN + " --receipts --logs", FAKE_STALE=1)
    assert result.status == 0
    for core in range(8):
        assert f"receipt of TPB 4 core {core}: prid={core} calls=4 site_mask=0x3" in result.out
    assert "log of TPB 4 core 2:\nhello\n" in result.out
    assert "log of TPB 4 core 5, without its first 4 bytes:\n456789abcdefghij\n" in result.out
    assert "stale" not in result.out


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("7 0 0", "core 7: no receipt"),
        ("0 1 0", "found receipts on 0 TPBs, expected 1"),
        ("1 2 0", "core 1: prid is 0, expected 1"),
        ("2 3 3", "core 2: calls is 3, expected 4"),
        ("3 4 1", "core 3: site_mask is 1, expected 3"),
        (f"4 8 {0x20000}", "core 4: entry_pc is outside"),
        (f"5 9 {0xC0000}", "core 5: sp is outside"),
        ("6 11 65", "core 6: status 65 (barrier timeout) (iDMA error or timeout)"),
    ],
)
def test_a_bad_receipt_fails(run, change, fault):
    result = run(FAKE_RECEIPT=change)
    assert result.status == 1
    assert fault in result.out


def test_receipts_must_be_on_as_many_tpbs_as_the_sites_imply(run):
    assert "on 2 TPBs, expected 1" in run(FAKE_SECOND_TPB=1).out
    assert "on 1 TPBs, expected 0" in run(PLAIN + " --sites 0").out
    assert run("k.neff --in x=x.npy", FAKE_RECEIPT="6 11 8").status == 1
    write_kernel(sites=33)
    assert run(PLAIN + " --sites 33").status == 0
    write_kernel(sites=0)
    result = run(PLAIN + " --sites 0 --no-map")
    assert (result.status, result.writes) == (0, [])


def test_a_failing_execution_shows_how_far_the_cores_came(run):
    result = run(PLAIN + " --logs", FAKE_TIMEOUT=1)
    assert_error(result, "nrt_execute failed with status 5 (NRT_TIMEOUT)")
    assert "core 7: prid=7 calls=2" in result.out
    assert "hello" in result.out
    assert result.trace[-2:] == ["nrt_unload", "nrt_close"]
    assert_error(run(PLAIN + " --no-map"), "NRT_TIMEOUT")


def test_any_call_of_libnrt_may_fail(run):
    arguments = PLAIN + write_kernel(TABLES) + " --profile run.ntff"
    calls = {line for line in run(arguments).trace if line.startswith("nrt_")} - {"nrt_close"}
    assert len(calls) == 15
    for call in calls:
        assert_error(run(arguments, FAKE_FAILING_CALL=call), f"{call} failed with status 1")


@pytest.mark.parametrize("write", [1, 4, 8, 9, 16, 20, 48])
def test_any_write_of_a_mapping_may_fail(run, write):
    result = run(PLAIN + write_kernel(TABLES), FAKE_FAILING_WRITE=write)
    assert_error(result, "cannot write /dev/neuron0")
    assert "nrt_execute" not in result.trace


def test_an_entry_that_cannot_be_cleared_is_reported_and_the_rest_are(run):
    result = run(left=[(4, 38)], FAKE_FAILING_WRITE=17, FAKE_MAY_STAY_MAPPED=1)
    assert_error(result, "could not be cleared")


def test_an_entry_must_read_back(run):
    assert_error(run(FAKE_STUCK_WORD=1), "entry 38 of TPB 1 does not read back")


@pytest.mark.parametrize("settings", [{}, {"FAKE_UNBLOCK": 1}])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_waits_for_the_execution_and_the_clean_up(run, number, settings):
    previous = signal.signal(number, signal.SIG_DFL)  # the tests may run under nohup
    try:
        result = run(PLAIN + write_kernel(TABLES), FAKE_SIGNAL=int(number), **settings)
    finally:
        signal.signal(number, previous)
    assert (result.status, result.out.splitlines()[-1]) == (-number, "RESULT: FAIL")
    assert result.trace.count("nrt_execute") == 1
    assert result.trace[-2:] == ["nrt_unload", "nrt_close"]


def test_nohup_keeps_its_meaning(run, command):
    assert run(start=["nohup", *command], FAKE_SIGNAL=int(signal.SIGHUP)).status == 0


@pytest.mark.parametrize(
    ("setting", "status"),
    [
        ({"FAKE_SIGNAL": int(signal.SIGSEGV)}, -signal.SIGSEGV),
        ({"FAKE_EXIT": 1}, 7),
        ({"FAKE_THROW": 1}, 2),
    ],
)
def test_the_mappings_go_even_if_libnrt_ends_the_process(run, command, setting, status):
    without_core_file = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh", *command]
    result = run(start=without_core_file, **setting)
    assert (result.status, len(result.writes)) == (status, 18)


@pytest.mark.parametrize(
    ("extra", "settings", "message"),
    [
        ("", {"FAKE_LIBNRT": "2.35.30.1"}, "is version 2.35.30.1, but"),
        ("", {"FAKE_FAMILY": 5}, "known only for Trainium3"),
        ("", {"FAKE_BAR_SIZE": "10000000"}, "BAR0 of /dev/neuron0 has 0x10000000 bytes"),
        ("", {"FAKE_NO_FIRMWARE": 1}, "runs the known GPSIMD firmware"),
        ("", {"FAKE_ENTRY": "4 38 ffff000000 a0000000 0"}, "entry 38 is valid for something else"),
        ("", {"FAKE_ENTRY": "4 7 ffff000000 d1000000 0"}, "entry 7 is valid for something else"),
        ("", {"NEURON_RT_VISIBLE_CORES": 8}, "may not be on device 0"),
        ("--device 1", {}, "set NEURON_RT_VISIBLE_CORES"),
        ("--device 1", {"NEURON_RT_VISIBLE_CORES": 8}, "cannot open /dev/neuron1"),
        ("--iters 0", {}, "--iters expects a number from 1"),
        ("--sites two", {}, "found 'two'"),
        ("--save", {}, "--save expects a value"),
        ("--save x.npy", {}, "cannot write in the folder x.npy"),
        ("--fast", {}, "unexpected argument '--fast'"),
        ("--in z", {}, "expects NAME=FILE.npy"),
        ("--in x=y.npy", {}, "names x twice"),
        ("--in z=absent.npy", {}, "cannot read absent.npy"),
        ("--in z=k.neff", {}, "k.neff is not a .npy file"),
        ("--hbm x --no-map", {}, "--no-map forbids"),
    ],
)
def test_a_refusal_comes_before_any_write(run, extra, settings, message):
    result = run(f"{PLAIN} {extra}", FAKE_STALE=1, **settings)
    assert_error(result, message)
    assert result.writes == []


def test_the_flag_the_driver_and_the_lock_are_checked_before_libnrt_starts(run, command):
    results = {"pass --write-device-registers": run(start=command[:1])}
    with open("neuron0") as device:
        fcntl.flock(device, fcntl.LOCK_SH)
        results["another process is using /dev/neuron0"] = run()
    Path("version").write_text("2.31.7.01\n")
    results["(aws-neuronx-dkms) is version 2.31.7.01"] = run()
    Path("version").unlink()
    results["modprobe neuron"] = run()
    for message, result in results.items():
        assert_error(result, message)
        assert "nrt_init" not in result.trace


def test_another_device_and_core_can_be_named(run):
    Path("neuron0").rename("neuron3")
    result = run(PLAIN + " --device 3 --vnc 1", NEURON_RT_VISIBLE_CORES="24-25", FAKE_VNC=1)
    assert result.status == 0
    assert "environment 24-25 ERROR 30" in result.trace


def test_entries_of_others_are_left_alone(run):
    arguments = PLAIN + write_kernel(TABLES)
    result = run(arguments, FAKE_ENTRY="4 35 ffff000000 a0000000 0")
    assert_error(result, "entry 35 is valid for something else")
    assert entry_offset(4, 35) not in dict(result.writes)
    later = "4 39 ffff000000 e4000000 0"
    taken_over = run(arguments + " --iters 1", left=[(4, 39)], FAKE_LATER_ENTRY=later)
    assert taken_over.writes[-1] == (entry_offset(1, 38), 0)


def test_the_sbuf_entry_of_a_killed_run_is_taken_over(run):
    assert run(FAKE_ENTRY="4 38 fffe000000 d0000000 802000000000").status == 0


@pytest.mark.parametrize(
    ("tables", "parameter_bytes", "message"),
    [
        ({f"t{k}": k << 32 for k in range(15)}, 64, "names 15 tensors, but the cores can see 14"),
        ({"a": 0x1FFF_FFF0}, 64, "no aligned window of 512 MB contains"),
        ({"a": 0x0FFF_FFF0, "b": 1 << 32}, 64, "need windows of 528 MB"),
        (TABLES, 32, "expected an int32[1, 16] input, found an input of 32 bytes"),
    ],
)
def test_hbm_that_cannot_be_mapped(run, tables, parameter_bytes, message):
    assert_error(run(PLAIN + write_kernel(tables, parameter_bytes=parameter_bytes)), message)


def test_data_must_suit_the_neff(run):
    assert_error(run("k.neff"), "input x has no value")
    assert_error(run(PLAIN + " --expect x=x.npy"), "names x, but expected one of: output_0")
    assert_error(run(PLAIN + " --hbm z"), "--hbm names z")
    np.save("x.npy", X[:2])
    assert_error(run(), "x.npy has 32 bytes of data, but the NEFF's x has 64")
    for unsupported in (np.asfortranarray(X), X.astype(">i2")):
        np.save("x.npy", unsupported)
        assert_error(run(), "little-endian numbers in C order")


def test_the_runner_is_built_once(environment, command):
    built = Path(command[0]).stat()
    assert command_in(environment) == [command[0], "--write-device-registers"]
    assert Path(command[0]).stat().st_mtime_ns == built.st_mtime_ns


def test_building_needs_consent_and_libnrt(tmp_path, monkeypatch):
    monkeypatch.setenv("GPSIMD_NRT", str(tmp_path))
    with pytest.raises(InputError, match="pass --write-device-registers"):
        runner_command(allowed=False)
    with pytest.raises(InputError, match="install aws-neuronx-runtime-lib"):
        runner_command(allowed=True)
