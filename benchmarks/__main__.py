"""The command that runs benchmarks and prints their figures as a Markdown table."""

import argparse
import importlib
import json
import os
import platform
import sys
import traceback
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from benchmarks.frame import Figure, Settings, SkippedError
from toolkit.core.console import say
from toolkit.core.errors import MissingDataError, did_you_mean

NAMES = (
    "cpu",
    "causal",
    "gpu",
    "gpu_causal",
    "command",
    "full_split",
    "startup",
    "proof_search",
    "training",
    "metrics",
    "api",
)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Time the toolkit beside its peers."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, only to see that they run")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the number of rows")
    parser.add_argument("--repeats", type=int, help="turns to take the median of (default: 3)")
    parser.add_argument("--model", help="for cpu, command and full_split (default: flan-t5-base)")
    parser.add_argument("--data-dir", type=Path, default=os.environ.get("TOOLKIT_DATA_DIR"))
    parser.add_argument("--json", action="store_true", help="print JSON instead of the table")
    options = parser.parse_args()
    for name in options.names:
        if name not in NAMES:
            parser.error(f"there is no benchmark '{name}'. {did_you_mean(name, NAMES)}")
    repeats = max(1, options.repeats or (1 if options.quick else 3))
    model = options.model or ("flan-t5-small" if options.quick else Settings.model)
    settings = Settings(options.quick, options.scale, repeats, options.data_dir, model)

    figures, skipped, failed = [], {}, {}
    for name in options.names or NAMES:
        say(name, "bold")
        try:
            for figure in importlib.import_module(f"benchmarks.{name}").run(settings):
                say(_row(figure))
                figures.append(figure)
        except (SkippedError, MissingDataError) as reason:
            skipped[name] = str(reason)
        except Exception as error:  # the figures so far took long to get
            say(traceback.format_exc())
            failed[name] = f"{type(error).__name__}: {error}".partition("\n")[0]

    if options.json:
        rows = [asdict(figure) | {"speedup": figure.speedup} for figure in figures]
        document = {"machine": _machine(), "figures": rows, "skipped": skipped, "failed": failed}
        json.dump(document, sys.stdout, indent=2)
    else:
        print("| Work | Peer | toolkit | Peer's | Speed-up | Target | Notes |\n|---|---|---|---|---|---|---|")
        print(*map(_row, figures), "", f"{_machine()}. Turns: {repeats}.", sep="\n")
        for name, cause in skipped.items():
            print(f"Skipped {name}: {cause}")
    if failed:
        sys.exit("\n".join(f"Failed {name}: {cause}" for name, cause in failed.items()))


def _row(figure: Figure) -> str:
    ours, theirs = (
        f"{figure.items / seconds:,.2f}/s" if figure.items else f"{seconds:,.2f} s"
        for seconds in (figure.seconds, figure.peer_seconds)
    )
    target = (
        f"{figure.target:g}×, {'met' if figure.speedup >= figure.target else 'missed'}"
        if figure.target
        else ""
    )
    cells = (figure.work, figure.peer, ours, theirs, f"{figure.speedup:.2f}×", target, figure.note)
    return f"| {' | '.join(cells)} |"


def _machine() -> str:
    import torch

    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return (
        f"{platform.machine()} CPU with {torch.backends.cpu.get_cpu_capability()}, "
        f"{torch.get_num_threads()} threads{gpu}; "
        f"torch {version('torch')}, transformers {version('transformers')}"
    )


if __name__ == "__main__":
    main()
