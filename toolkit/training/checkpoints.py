"""What a training keeps on disk, so that it survives a kill at any moment."""

import json
import shutil
import time
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from toolkit.core.files import replacing, write_text

WEIGHTS_FILE = "trainable.safetensors"
_CLOCK_FILE = "clock.json"
"""Written last: a checkpoint without it was interrupted."""
_LEAST_SECONDS_APART = 20
_TRAINING_PER_SAVING = 50


def save_trainable(network: nn.Module, path: Path, notes: dict[str, float] | None = None) -> None:
    trainable = {name: p.detach().contiguous() for name, p in network.named_parameters() if p.requires_grad}
    with replacing(path) as partial:
        save_file(trainable, partial, metadata={"notes": json.dumps(notes)})


def load_trainable(network: nn.Module, path: Path) -> None:
    for name, tensor in load_file(path).items():
        network.get_parameter(name).data.copy_(tensor)


class Checkpoints:
    """The Trainer's latest whole checkpoint, the best weights so far, and the time spent across restarts."""

    def __init__(self, folder: Path) -> None:
        self.best_file = folder / "best.safetensors"
        self._folder = folder
        whole = [clock.parent for clock in folder.glob(f"checkpoint-*/{_CLOCK_FILE}")]
        self.latest = max(whole, key=_step_of, default=None)
        self.step = _step_of(self.latest) if self.latest else 0
        wall, cpu = json.loads((self.latest / _CLOCK_FILE).read_text()) if self.latest else (0, 0)
        self._origin = time.monotonic() - wall, time.process_time() - cpu
        self._next = time.monotonic() + _LEAST_SECONDS_APART

    def spent(self) -> tuple[float, float]:
        """Seconds on the clock, and of the CPU."""
        return time.monotonic() - self._origin[0], time.process_time() - self._origin[1]

    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    def seal(self, step: int, seconds_to_save: float) -> None:
        """Mark a checkpoint as whole. Only then do the others go."""
        sealed = self._folder / f"checkpoint-{step}"
        write_text(sealed / _CLOCK_FILE, json.dumps(self.spent()))
        for other in set(self._folder.glob("checkpoint-*")) - {sealed}:
            shutil.rmtree(other)
        self._next = time.monotonic() + max(_LEAST_SECONDS_APART, _TRAINING_PER_SAVING * seconds_to_save)

    def best(self) -> dict[str, float]:
        """The step and score of the best weights. Empty before the first evaluation."""
        if not self.best_file.exists():
            return {}
        with safe_open(self.best_file, "pt") as file:
            return json.loads(file.metadata()["notes"])


def _step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))
