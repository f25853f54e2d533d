"""Tests marked `xtensa` skip without their tools. GPSIMD_REQUIRE_XTENSA=1 makes a skip fail.

Tests of AWS's real tools, and of a real device, run only when they are asked for.
"""

import os

import pytest

from gpsimd_compiler.sim.operators.tools import QEMU, XTENSA_COMPILER, XTENSA_LINKER

ASKED_BY = {"neuron_sdk": "GPSIMD_TEST_SDK", "device": "GPSIMD_TEST_DEVICE"}


def pytest_collection_modifyitems(items):
    for item in items:
        for marker, variable in ASKED_BY.items():
            if item.get_closest_marker(marker) and os.environ.get(variable) != "1":
                item.add_marker(pytest.mark.skip(reason=f"needs the real thing: set {variable}=1"))
    missing = [tool for tool in (XTENSA_COMPILER, XTENSA_LINKER, QEMU) if not tool.find()]
    if not missing:
        return
    reason = ", ".join(f"no {tool.candidates[0]} ({tool.install})" for tool in missing)
    for item in items:
        if item.get_closest_marker("xtensa"):
            item.add_marker(pytest.mark.skip(reason=reason))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    # Changing the report, and not the exit status, also works in a pytest-xdist worker.
    report = yield
    required = os.environ.get("GPSIMD_REQUIRE_XTENSA") == "1" and item.get_closest_marker("xtensa")
    if required and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"GPSIMD_REQUIRE_XTENSA=1, but this test was {report.longrepr[-1]}"
    return report
