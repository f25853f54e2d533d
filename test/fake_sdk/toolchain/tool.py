"""Stands in for the reference's `gpsimd-cc` and `gpsimd-run`, taking only their documented flags.

The runner runs nothing: it saves the sum of its inputs, or $FAKE_OUTPUT, as `output_0` and in each
argument that is written. Where several outputs are expected, it saves those.
"""

import argparse
import json
import os
import sys
from pathlib import Path


def compile_operators(words):
    from support.neff.library import make_library

    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--sites", required=True)
    parser.add_argument("-o", required=True)
    parser.add_argument("sources", nargs="+")
    for flag in ("-D", "-U", "-I", "-W", "-f", "-O"):
        parser.add_argument(flag, action="append")
    given = parser.parse_args(words)
    for source in given.sources:
        if "#error" in Path(source).read_text():
            sys.exit(f"{source}:1: error: it does not compile")
    sites = json.loads(Path(given.sites).read_text())["sites"]
    Path(given.o).write_bytes(make_library([site["entry"] for site in sites]))


def run(words):
    import numpy as np

    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("neff")
    for flag in ("--in", "--expect", "--hbm"):
        parser.add_argument(flag, action="append", default=[])
    for flag in ("--sites", "--iters", "--hbm-param", "--save"):
        parser.add_argument(flag)
    parser.add_argument("--logs", action="store_true")
    given = vars(parser.parse_args(words))
    assert Path(given["neff"]).stat().st_size > 1024
    inputs, expected = (
        {pair.split("=")[0]: np.load(pair.split("=")[1]) for pair in given[flag]}
        for flag in ("in", "expect")
    )
    fault = os.environ.get("FAKE_FAULT")
    if fault == "error":
        print("nrt_load failed")
        sys.exit(2)
    if len(expected) > 1:
        for name, array in expected.items():
            np.save(Path(given["save"], f"{name}.npy"), array)
        return print("RESULT: PASS")
    output = sum(array for name, array in inputs.items() if name != given["hbm_param"])
    output = np.load(path) if (path := os.environ.get("FAKE_OUTPUT")) else output
    output[-1, -1] += fault == "wrong"
    if fault != "unsaved":
        saved = output if expected else output.reshape(-1).view(np.uint8)
        written = [name.partition(".")[0] for name in inputs if name.endswith(".must_alias_input")]
        for name in ("output_0", *written):
            np.save(Path(given["save"], f"{name}.npy"), saved)
    passed = all(array.tobytes() == output.tobytes() for array in expected.values())
    if fault == "receipt":
        print("core 3: status 64")
        passed = False
    print("RESULT: PASS" if passed else "RESULT: FAIL")
    sys.exit(not passed)


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    with open(os.environ["FAKE_LOG"], "a") as log:
        print(name, *arguments, file=log)
    {"gpsimd-cc": compile_operators, "gpsimd-run": run}[name](arguments)
