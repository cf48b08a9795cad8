"""The commands that need no model, beside the time that importing torch takes."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.frame import TOOLKIT, Figure, Settings, race, run_command
from benchmarks.workloads import split_of
from toolkit.data.examples import load_dataset
from toolkit.specs.lookup import load_task

TASK = "numhg_reasoning"
PEER = 'python -c "import torch"'


def run(settings: Settings) -> Iterator[Figure]:
    examples = load_dataset(load_task(TASK), split_of(settings), data_dir=settings.data_dir).examples
    environment = {"TOOLKIT_DATA_DIR": str(settings.data_dir)} if settings.data_dir else {}
    toolkit = partial(run_command, TOOLKIT, **environment)
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "outputs.txt")
        outputs.write_text("".join(f"{example.gold if example.index % 3 else 0}\n" for example in examples))

        def score() -> Path:
            out = Path(tempfile.mkdtemp(dir=folder), "run")
            toolkit(
                "score", "--task", TASK, "--split", split_of(settings), "--predictions", outputs, "--out", out
            )
            return out

        commands: dict[str, Callable[[], object]] = {
            "`toolkit --help`": partial(toolkit, "--help"),
            "`toolkit tasks`": partial(toolkit, "tasks"),
            f"`toolkit check`, {len(examples):,} rows": partial(
                toolkit, "check", score(), "--baseline", score()
            ),
            "`toolkit leaderboard show`": partial(toolkit, "leaderboard", "show"),
            f"`toolkit score`, {len(examples):,} rows": score,
        }
        contenders = commands | {PEER: partial(run_command, sys.executable, "-c", "import torch")}
        race(contenders, 1)  # fills the caches of the disk and of the leaderboard
        timed = race(contenders, settings.repeats)
    for name in commands:
        yield Figure(name, f"`{PEER}`", timed[name].seconds, timed[PEER].seconds, target=1)
