"""`make gpu-check`: the tests of a device, the main job and the GPU benchmark, offline, with one report.

Without a GPU the same steps run at tiny sizes on the CPU. This module needs only the standard library, so
that it can report on an interpreter that lacks the rest.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent
_PROJECT = tomllib.loads((_ROOT / "pyproject.toml").read_text())["project"]
_PARTS = ("tests", "commands", "benchmarks")
_MOST_SECONDS = 900
"""For one step, so that a hang does not cost the report."""
_DEVICE = """
import torch
from toolkit.backends.devices import choose_device
device = choose_device(None)
print(f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu")
"""


@dataclass(frozen=True)
class Step:
    name: str
    passed: bool
    seconds: float
    lines: list[str]
    """Standard output, or for a step that failed without any, the end of standard error."""

    @property
    def summary(self) -> str:
        return self.lines[-1] if self.lines else ""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--require-gpu", action="store_true", help="fail instead of using the CPU")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as scratch:
        steps = _run_steps(Path(scratch), options.only, options.require_gpu)
    print(_report(steps))
    sys.exit(not all(step.passed for step in steps))


def _run_steps(scratch: Path, parts: list[str], require_gpu: bool) -> list[Step]:
    # A run records the toolkit's version, and this checkout need not be installed.
    installed = scratch / f"{_PROJECT['name'].replace('-', '_')}-{_PROJECT['version']}.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text(f"Name: {_PROJECT['name']}\nVersion: {_PROJECT['version']}\n")
    paths = [str(_ROOT), str(scratch), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(paths),
        "PYTHONUNBUFFERED": "1",
        "HF_HUB_OFFLINE": "1",
        **{name: str(scratch / name.lower()) for name in ("HF_HUB_CACHE", "TOOLKIT_HOME", "TOOLKIT_CACHE")},
    }

    def run(name: str, *arguments: str, folder: Path = scratch) -> Step:
        return _run_step(name, [sys.executable, *arguments], folder, environment)

    steps = [device := run("device", "-c", _DEVICE)]
    on_gpu = device.summary.startswith("cuda")
    if require_gpu and device.passed and not on_gpu:
        return [Step("device", False, device.seconds, ["there is no GPU that PyTorch can use"])]
    if "tests" in parts:
        pytest = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "tests/gpu"]
        steps.append(run("tests", *pytest, folder=_ROOT))
    if "commands" in parts:
        stages = {"write": "random weights", "train": "toolkit train", "eval": "toolkit eval"}
        steps += [run(name, "-m", "benchmarks.main_job", stage) for stage, name in stages.items()]
    if "benchmarks" in parts:
        size = "--repeats=1" if on_gpu else "--quick"
        steps.append(run("benchmarks", "-m", "benchmarks", "gpu", "gpu_causal", size))
    return steps


def _run_step(name: str, command: list[str], folder: Path, environment: dict[str, str]) -> Step:
    """Its messages pass through as they come, in case the whole check is stopped."""
    print(f"== {name}", file=sys.stderr, flush=True)
    start, last = time.monotonic(), ""
    with (
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=subprocess.PIPE, text=True
        ) as process,
    ):
        watchdog = threading.Timer(_MOST_SECONDS, process.kill)
        watchdog.daemon = True
        watchdog.start()
        for line in process.stderr or ():
            print(line, end="", file=sys.stderr, flush=True)
            last = line.strip() or last
        status = process.wait()
        watchdog.cancel()
        output.seek(0)
        lines = output.read().strip().splitlines()
    if status and name != "tests":  # pytest alone gives its verdict on standard output
        lines.append(last)
    if status < 0:
        lines.append(f"killed by signal {-status}")
    step = Step(name, status == 0, time.monotonic() - start, lines or [last])
    print(*([step.summary] if step.passed else step.lines), sep="\n", file=sys.stderr, flush=True)
    return step


def _report(steps: list[Step]) -> str:
    failed = [step.name for step in steps if not step.passed]
    lines = ["# GPU check", "", "| Step | Result | Seconds | Details |", "|---|---|---|---|"]
    for step in steps:
        details = "below" if step.name == "benchmarks" else step.summary.replace("|", "/")
        lines.append(
            f"| {step.name} | {'passed' if step.passed else 'FAILED'} | {step.seconds:.0f} | {details} |"
        )
    for step in steps:
        if notes := [line for line in step.lines if line.startswith(("FAILED", "ERROR", "SKIPPED"))]:
            lines += ["", *notes]
        if step.name == "benchmarks":
            lines += ["", *step.lines]
    if shortfalls := _old_or_missing():
        lines += ["", f"Not as pyproject.toml asks: {', '.join(shortfalls)}."]
    verdict = f"FAILED: {', '.join(failed)}" if failed else "Passed"
    where = "" if steps[0].summary.startswith("cuda") else " No GPU was used, so this says nothing of CUDA."
    return "\n".join([*lines, "", f"{verdict}, in {sum(step.seconds for step in steps):.0f} s.{where}"])


def _old_or_missing() -> list[str]:
    def numbers(version: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", version)[:3]]

    found = []
    for name, _, least in (requirement.partition(">=") for requirement in _PROJECT["dependencies"]):
        try:
            if numbers(version := metadata.version(name)) < numbers(least):
                found.append(f"{name} is {version} (not {least})")
        except metadata.PackageNotFoundError:
            found.append(f"{name} is missing")
    return found


if __name__ == "__main__":
    main()
