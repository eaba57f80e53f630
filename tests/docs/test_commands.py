"""Runs each page's Python blocks and `tandem` commands in order, in a scratch folder that has the examples.

Commands that start or need a server are left to the service's own tests. TANDEM names the command.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TANDEM = os.environ.get("TANDEM", ROOT / "target/release/tandem")
COMMAND = re.compile(r"^(?:\$ )?(?:tandem|cargo run --release --) (.*)", re.MULTILINE)
NEEDS_MORE = re.compile(r"^(serve|devices|test)\b|--server")


def steps(page):
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "python":
            yield [sys.executable, "-c", block]
        for line in COMMAND.findall(block) if language in ("sh", "console") else ():
            if not NEEDS_MORE.search(line):
                yield [TANDEM, *shlex.split(line, comments=True)]


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if any(steps(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    for framework in re.findall(r"^import (jax|tensorflow)\b", page.read_text(), re.MULTILINE):
        pytest.importorskip(framework)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for number, step in enumerate(steps(page)):
        if step[1] == "-c":  # TensorFlow's AutoGraph reads a function's source from its file.
            (tmp_path / f"block{number}.py").write_text(step[2])
            step = [step[0], f"block{number}.py"]
        done = subprocess.run(step, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, f"{step}\n{done.stderr}"
