"""What the user is shown: the terminal, report.html and trace.json."""

import contextlib
import html
import json
import os
import pty
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from support.cli import MIXER, MIXER_INPUTS, gpsimd, mixer
from support.frontend import write
from xdsl.dialects.builtin import ArrayAttr, FusedLoc, NoneAttr

import gpsimd_compiler
from gpsimd_compiler.diagnostics import SourceLine
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.locations import located
from gpsimd_compiler.driver.emission import emit
from gpsimd_compiler.driver.findings import Findings
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.passes.analysis.instruction_costs import Engine
from gpsimd_compiler.report.activity import Activity, Bar
from gpsimd_compiler.report.charts import chart
from gpsimd_compiler.report.chrome_trace import chrome_trace
from gpsimd_compiler.report.places import Place

HOSTILE_NAME = "<img src=x onerror=alert(1)>\"'&{{7}}.py"
HOSTILE_COMMENT = "# </script></style></code><script>document.title='owned'</script>"
LOOP = """
    def kernel(x):
        def trip(_):
            tile = nl.load(x)
            nisa.tensor_scalar(tile, tile, nl.multiply, 0.5)
            nl.store(x, tile)
        nl.fori_loop(0, TRIPS, trip)
    def make_inputs(rng):
        return {"x": np.ones((128, 8), np.float32)}
"""


def compiled(source, *inputs, **options):
    return gpsimd_compiler.compile(source, *inputs, verify=False, **options)


def page_of(result):
    return result.files["report.html"].decode()


def marked(page, kind):
    """The text of the NKI lines that are marked so."""
    lines = re.findall(rf'<div id="f[^>]* class="{kind}"><b>\d+</b><code>(.*?)</code>', page)
    return [html.unescape(re.sub("<[^>]*>", "", line)).strip() for line in lines]


def tracks(trace):
    events, found = json.loads(trace)["traceEvents"], defaultdict(list)
    names = {
        (e["pid"], e["tid"]): e["args"].get("name") for e in events if e["name"] == "thread_name"
    }
    for event in events:
        if event["ph"] == "X":
            found[event["pid"], names[event["pid"], event["tid"]]].append(event)
    for slices in found.values():
        assert all(a["dur"] >= 0 and a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(slices))
    return found


def with_helper(folder):
    helper = """
    def stir(tile, shifted):
        nisa.tensor_scalar(shifted, tile, nl.right_shift, 7)
        nisa.tensor_tensor(tile, tile, shifted, nl.add)
    """
    write(folder / "helper.py", helper)
    body = re.sub(r"nisa.tensor_scalar.*\n.*", "stir(tile, shifted)", MIXER)
    return write(folder / "main.py", "    from helper import stir\n" + body + MIXER_INPUTS)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    text = MIXER.replace("shift, 7)", f"shift, 7)  {HOSTILE_COMMENT}") + MIXER_INPUTS
    return folder, compiled(write(folder / HOSTILE_NAME, text))


def on_terminal(*arguments):
    """All that `gpsimd` sends to a terminal of 80 columns."""
    command = [Path(sys.executable).with_name("gpsimd"), *arguments]
    ours, theirs = pty.openpty()
    environment, sent = os.environ | {"TERM": "xterm", "COLUMNS": "80"}, b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 1 << 16):
                sent += chunk
    os.close(ours)
    assert process.returncode == 0, sent
    return sent.decode()


def test_a_pipe_gets_one_line_for_a_region_and_no_progress(tmp_path):
    outcome = gpsimd("compile", mixer(tmp_path), "-o", tmp_path / "out", "--no-verify")
    assert re.search(r"(?m)^mixer.py:8-9 +40 +integer.* -> .*offloaded as mixer_0$", outcome.out)
    assert "modelled for trn3" in outcome.out and "NOT verified" in outcome.out
    assert outcome.err == "" and "\x1b" not in outcome.out


def test_a_terminal_shows_progress_around_the_users_prints_and_fits_80_columns(tmp_path):
    noisy = """
        import os, time
        if not os.path.exists(flag := "FLAG"):
            open(flag, "w").close()
            time.sleep(0.8); print("half", end="", flush=True)
            time.sleep(0.3); os.system("echo ' and half'")
        out = nl""".replace("FLAG", str(tmp_path / "flag"))
    source = write(tmp_path / "k.py", MIXER.replace("\n        out = nl", noisy) + MIXER_INPUTS)
    sent = on_terminal("compile", source, "-o", tmp_path / "out", "--no-verify", "--arg=rounds=1")
    assert re.search(r"\x1b\[K. \d+s trace", sent)
    screen = [line.rpartition("\r\x1b[K")[2] for line in sent.split("\r\n")]
    assert screen[0] == "half and half" and screen[1].startswith("Source")
    assert max(map(len, screen)) <= 80 and any("  left alone: " in line for line in screen)


def test_explain_gives_helper_lines_engines_and_chains(tmp_path):
    source = with_helper(tmp_path)
    report, text = gpsimd("explain", source, "--json").json, gpsimd("explain", source).out
    (site,), (chain,) = report["sites"], report["chains"]
    assert site["innermost_source"] == chain["innermost_source"] == "helper.py:3-4"
    assert chain["instructions"] == 42 and chain["engines"]["DMA"] == 2
    busy, whole = report["busy_us"]["Vector"], report["modelled_us"]
    assert busy["after"] < busy["before"] < whole["before"] and report["target"] == "trn3"
    assert "in helpers  helper.py:3-4" in text and "42 instructions, a modelled" in text
    assert re.search(rf"(?m)^Vector +{busy['before']:.1f} +\d+% +{busy['after']:.1f}", text)


def test_lines_are_marked_in_other_files_too(tmp_path):
    page = page_of(compiled(with_helper(tmp_path)))
    assert [line.partition("(")[0] for line in marked(page, "offloaded")] == [
        "stir",
        "nisa.tensor_scalar",
        "nisa.tensor_tensor",
    ]


def test_a_remark_marks_the_helper_lines_that_it_carries(tmp_path):
    job = Job.of_file(gpsimd_compiler.load(with_helper(tmp_path)))
    findings = Findings(kernel := nki.only_kernel(module := job.module()), job)
    shift = next(op for op in kernel.body.ops if op.name == "nki.tensor_scalar")
    where = FusedLoc(ArrayAttr([shift.location]), NoneAttr())
    module.body.block.add_op(located(irregular.DeclinedOp(1, "<why>"), where))
    result = findings.compilation(module, [], [], [], emit(job, module))
    assert result.declined[0].innermost_source == "helper.py:3"
    assert len(marked(page_of(result), "declined")) == 2 and "&lt;why&gt;" in page_of(result)


def test_a_wrapper_of_one_instruction_is_not_named(tmp_path):
    wrapper = "    def shift(to, tile): nisa.tensor_scalar(to, tile, nl.right_shift, 7)\n"
    thrice = "\n            ".join(["shift(shifted, tile)", *["shift(shifted, shifted)"] * 2])
    text = wrapper + re.sub(r"nisa.tensor_scalar.*", thrice, MIXER) + MIXER_INPUTS
    (site,) = compiled(write(tmp_path / "k.py", text)).sites
    assert site.innermost_source is None


def test_the_page_escapes_everything_and_stands_alone(hostile):
    folder, result = hostile
    page = page_of(result)
    assert "<script" not in page and "<img" not in page and page.count("</style>") == 1
    assert HOSTILE_NAME in html.unescape(page) and HOSTILE_COMMENT in marked(page, "offloaded")[0]
    assert not re.search(r'https?:|url\(|@import|href="[^#]', page)
    assert set(re.findall(r'href="#([^"]*)', page)) <= set(re.findall(r' id="([^"]*)', page))
    for name in ("report.html", "trace.json"):
        assert name in result.plan["files"] and str(folder).encode() not in result.files[name]


def test_the_page_has_the_plans_markers_and_steps(hostile):
    page, (site,) = page_of(hostile[1]), hostile[1].plan["sites"]
    assert all(f"<code>{marker['tag']:#x}</code>" in page for marker in site["markers"])
    assert all(f"<strong>{step['action']}</strong>" in page for step in site["injection"])


def test_the_trace_has_both_timelines(hostile):
    result = hostile[1]
    found = tracks(result.files["trace.json"])
    assert sum(event["name"] == "tensor_scalar" for event in found[1, "Vector"]) == 20
    (operator,) = (event for event in found[2, "GPSIMD"] if event["cat"] == "operator")
    assert operator["name"] == result.sites[0].operator
    for pid, us in ((1, result.modelled_us.before), (2, result.modelled_us.after)):
        last = found[pid, "DMA"][-1]
        assert last["ts"] + last["dur"] == pytest.approx(us, abs=0.01)


def test_a_loop_is_drawn_with_its_trips(tmp_path):
    one, nine = (compiled(write(tmp_path / f"k{n}.py", LOOP.replace("TRIPS", n))) for n in "19")
    found = tracks(nine.files["trace.json"])
    assert [event["name"] for event in found[1, "Vector"]] == ["tensor_scalar", "trips 2 to 9"]
    assert "<span>loop, 9 trips</span>" in page_of(nine) and "GPSIMD_OP" not in page_of(nine)
    busy = one.busy_us["Vector"].before
    assert nine.busy_us["Vector"].before == pytest.approx(9 * busy, abs=0.06) and busy > 0


@pytest.mark.parametrize("text", [MIXER, "    def kernel(x, rounds): pass"])
def test_a_function_without_source_has_a_page(tmp_path, text):
    code = compile(write(tmp_path / "k.py", text).read_text(), "<nowhere>", "exec")
    with gpsimd_compiler.nki_modules():
        exec(code, names := {})
    page = page_of(compiled(names["kernel"], {"x": np.ones((128, 1), np.int32), "rounds": 20}))
    assert ("is not available" if text == MIXER else "has no instructions") in page


def test_narrow_slots_are_merged_and_operators_are_not():
    place = Place("k.py:1", (SourceLine("k.py", 1),))
    bars = [Bar("instruction", "add", place, 100 * n, 100 * n + 50, 50) for n in range(100_000)]
    bars[777] = bars[777]._replace(kind="operator")
    activity = Activity({Engine.gpsimd: bars}, 1e7)
    ((_, busy, boxes),) = chart(activity, activity.ns).tracks
    assert len(boxes) < 200 and busy == 0.5 and sum(box.bar.busy for box in boxes) == 5e6
    assert [box.bar for box in boxes if box.bar.kind == "operator"] == [bars[777]]
    assert len(tracks(chrome_trace(activity, activity, "trn3"))[1, "GPSIMD"]) < 2000


PROBE = """<script>
const box = (selector) => document.querySelector(selector).getBoundingClientRect();
const operator = document.querySelector(".track .operator");
document.body.textContent = JSON.stringify({
  title: document.querySelector("h1").textContent,
  elements: document.querySelectorAll("script, img").length,
  overflow: document.documentElement.scrollWidth - innerWidth,
  colour: getComputedStyle(operator).getPropertyValue("--fill"),
  share: box(".track .operator").width / box(".grid").width,
  tip: operator.dataset.tip,
  beside: box(".pane").top == box(".pane + .pane").top,
});
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium (apt install chromium)")
@pytest.mark.parametrize("width", [500, 1400])
def test_the_page_in_chromium(hostile, tmp_path, width):
    result = hostile[1]
    # The page forbids scripts, and so also the probe.
    page = re.sub("<meta http-equiv[^>]*>", "", page_of(result)) + PROBE
    (tmp_path / "page.html").write_text(page)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--window-size={width},900"]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (seen["title"], seen["elements"], seen["colour"]) == (HOSTILE_NAME, 1, "#f28211")
    assert seen["overflow"] <= 0 and seen["beside"] == (width > 1000)
    assert f"{HOSTILE_NAME}:8-9" in seen["tip"] and "modelled" in seen["tip"]
    (operator,) = (
        e for e in tracks(result.files["trace.json"])[2, "GPSIMD"] if e["cat"] == "operator"
    )
    assert seen["share"] == pytest.approx(operator["dur"] / result.modelled_us.before, abs=0.01)
