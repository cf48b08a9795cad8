"""How `make gpu-check` fails. CI runs the check itself."""

import os
import subprocess
import sys
from pathlib import Path


def test_each_failed_step_is_reported_and_the_check_fails(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('this torch is broken')")
    command = ["make", "gpu-check", f"PYTHON={sys.executable}", "OPTIONS=--only commands benchmarks"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}

    check = subprocess.run(
        command, cwd=Path(__file__).parents[1], env=environment, capture_output=True, text=True
    )

    assert check.returncode
    assert "FAILED: device, random weights, toolkit train, toolkit eval, benchmarks, in" in check.stdout
    assert check.stdout.count("this torch is broken") == 5
