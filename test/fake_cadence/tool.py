"""Stands in for xt-clang, xt-clang++, xt-nm and xt-objdump: `tool.py ROOT NAME ARGUMENT...`.

It insists on the environment and flags that are known to work, logs the call, and hands the work to
upstream clang and GNU binutils. Those cannot make position-independent Xtensa code, so the link is
static. $FAKE_XT_NM and $FAKE_XT_OBJDUMP are added to what those two print.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

COMPILE = """-O2 -fpic -mno-flix -mno-generate-flix -mno-coproc -mno-serialize-volatile
    -mno-target-align -ffreestanding -fno-builtin -fno-jump-tables -Wall -Werror
    -Wno-unused-function -c"""
LANGUAGES = {
    "xt-clang": "-std=gnu11",
    "xt-clang++": "-std=c++17 -fno-exceptions -fno-rtti -fno-threadsafe-statics "
    "-fno-use-cxa-atexit",
}
LINK = "-Wl,--shared-pagesize=128 -Wl,-pie -Wl,--build-id -Wl,-e,_start -o"
FEATURES = "windowed density loop prid timers1 mul16 mul32 mul32high div32 minmax nsa sext clamps"


def expect(what, found, expected):
    if found != expected:
        sys.exit(f"stand-in: expected {expected!r} as {what}, found {found!r}")


def run(*command):
    if status := subprocess.run(command).returncode:
        sys.exit(status)


def check_environment(root):
    expect("the start of PATH", os.environ["PATH"].split(os.pathsep)[0], f"{root}/bin")
    for name, value in {
        "XTENSA_SYSTEM": f"{root}/tools/ncore2gp/config",
        "XTENSA_CORE": "ncore2gp",
        "LM_LICENSE_FILE": f"{root}/tools/licenses/amzn_vq7_us_582883.out",
    }.items():
        expect(name, os.environ.get(name), value)


def compile_source(name, arguments):
    required = f"{LANGUAGES[name]} {COMPILE}".split()
    expect("the flags", arguments[: len(required)], required)
    *flags, dash_o, output = arguments
    expect("the last flag", dash_o, "-o")
    flags = [flag for flag in flags if flag not in ("-fpic", "-c") and not flag.startswith("-mno-")]
    for feature in FEATURES.split():
        flags += ["-Xclang", "-target-feature", "-Xclang", f"+{feature}"]
    flags += ["--target=xtensa", "-nostdlibinc", "-fomit-frame-pointer", "-fno-addrsig"]
    run("clang-22", *flags, "-S", "-o", f"{output}.s")
    target = ["-triple", "xtensa", "-target-cpu", "esp32", "-filetype", "obj"]
    run("clang-22", "-cc1as", *target, f"{output}.s", "-o", output)


def link(root, arguments):
    flag, _, package = arguments[2].partition("=")
    expect("the first flags", [*arguments[:2], flag], ["-nostdlib", "-nostartfiles", "-mlsp"])
    expect("the linker's flags", arguments[3:8], LINK.split())
    expect("the presence of specs in the package", Path(package, "specs").is_file(), True)
    output, *objects = arguments[8:]
    script = Path(package, "ldscripts/elf32xtensa.xd")
    flags = ["--no-relax", "--build-id", "-e", "_start", "-T", script]
    run("xtensa-lx106-elf-ld", *flags, "-o", output, *objects)
    for each in objects:
        shutil.copy(each, Path(root, "linked"))


def main(root, name, *arguments):
    arguments = list(arguments)
    with Path(root, "calls.jsonl").open("a") as log:
        print(json.dumps([name, *arguments]), file=log)
    check_environment(root)
    if name in ("xt-nm", "xt-objdump"):
        expect("the flags", arguments[:-1], ["-u" if name == "xt-nm" else "-d"])
        run(name.replace("xt-", "xtensa-lx106-elf-"), *arguments)
        print(os.environ.get(f"FAKE_XT_{name[3:].upper()}", ""))
    elif "-c" in arguments:
        compile_source(name, arguments)
    else:
        expect("the program that links", name, "xt-clang")
        link(root, arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
