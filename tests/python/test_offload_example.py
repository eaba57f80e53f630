"""The guide's example goes from a step that does not fit to one that fits and hardly waits."""

import re
import runpy
from pathlib import Path

import pytest


def test_the_step_fits_only_with_offloading(capsys: pytest.CaptureFixture[str]) -> None:
    runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples/offload.py"), run_name="__main__")
    printed = capsys.readouterr().out
    verdicts = re.findall(r"peak memory .*?: ([a-z ]+[a-z])", printed)
    assert verdicts == ["does not fit", "too close to call", "fits"], printed
    assert float(re.findall(r"\(([\d.]+)%\) is waiting", printed)[-1]) < 5, printed
