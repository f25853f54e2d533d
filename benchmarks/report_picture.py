"""Regenerates docs/report.png, the top of the hash's report. Needs Chromium."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import gpsimd_compiler

ROOT = Path(__file__).parents[1]
PICTURE = ROOT / "docs" / "report.png"
SIZE = "1280,1100"
MOST_BYTES = 200_000
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-lcd-text",
    "--hide-scrollbars",
]


def main() -> None:
    if (chromium := shutil.which("chromium")) is None:
        sys.exit("expected chromium on the PATH; apt install chromium")
    with tempfile.TemporaryDirectory() as temporary:
        folder, picture = Path(temporary, "hash"), Path(temporary, "report.png")
        gpsimd_compiler.compile(ROOT / "examples" / "ngram_hash.py").save(folder)
        command = [chromium, *FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        command += [f"--user-data-dir={temporary}/profile", f"--window-size={SIZE}"]
        command += [f"--screenshot={picture}", (folder / "report.html").as_uri()]
        subprocess.run(command, check=True, capture_output=True, timeout=120)
        if (size := picture.stat().st_size) > MOST_BYTES:
            sys.exit(f"expected a picture of at most {MOST_BYTES} bytes, found {size}")
        shutil.copyfile(picture, PICTURE)
    print(f"Wrote {PICTURE.relative_to(ROOT)}, {size // 1000} KB.")


if __name__ == "__main__":
    main()
