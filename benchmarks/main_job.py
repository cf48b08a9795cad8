"""`toolkit train` and `eval` of flan-t5-xxl-lora as a user types them, held to the memory of a 24 GB card.

Random weights of that shape stand in the hub's cache, and random articles in the data folder. `gpu_check`
runs each stage in a process of its own, in a scratch folder. A stage's last line says how it went.
"""

import json
import resource
import sys
from pathlib import Path

import torch
from huggingface_hub import constants

from benchmarks import countdown
from toolkit.backends.checkpoints import quiet_libraries
from toolkit.backends.devices import choose_device, choose_dtype, total_memory
from toolkit.backends.resuming import AFTER_ENGINE_ERROR, AFTER_ENGINE_MISMATCH
from toolkit.cli.main import main as toolkit
from toolkit.runs.folder import load_run
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.lookup import load_model, load_task

_TASK, _MODEL = "numhg_reasoning", "flan-t5-xxl-lora"
_CARD = 23 * 2**30
"""What a 24 GB card leaves to PyTorch, after the driver and the CUDA context."""


class MainJob:
    def __init__(self) -> None:
        self.device = choose_device(None)
        on_gpu = self.device.type == "cuda"
        self.is_xxl = on_gpu and total_memory(self.device) >= _CARD
        self.shape = countdown.XXL if self.is_xxl else countdown.BASE if on_gpu else countdown.TINY
        self.shape_name = "XXL" if self.is_xxl else "base (XXL needs 24 GB)" if on_gpu else "tiny"
        self.training_rows, scored_rows = (72, 512) if on_gpu else (20, 16)
        self.lengths = countdown.draw_lengths(countdown.ANSWERS, scored_rows)

    def write(self) -> str:
        spec = load_model(_MODEL)
        assert isinstance(spec, TransformersModel)
        repository = Path(constants.HF_HUB_CACHE, f"models--{spec.weights.replace('/', '--')}")
        commit = spec.revision or "0" * 40
        (repository / "refs").mkdir(parents=True)  # fails rather than touch a real download
        (repository / "refs/main").write_text(commit)
        folder = repository / "snapshots" / commit
        # In bfloat16, XXL takes 22 GB of disk. The real checkpoint is float32.
        model = countdown.build_model(self.shape, self.device, choose_dtype(None, self.device))
        with quiet_libraries():
            model.save_pretrained(folder, max_shard_size="5GB")
        tokenizer = countdown.build_tokenizer(self.shape)
        tokenizer.save_pretrained(folder)

        lengths = [*self.lengths, *countdown.draw_lengths(countdown.ANSWERS, self.training_rows)]
        articles = tokenizer.batch_decode(
            countdown.draw_prompts(self.shape, lengths), skip_special_tokens=True
        )
        rows = [
            {"news": news, "masked headline": "____", "calculation": "Copy(1)", "ans": "1"}
            for news in articles
        ]
        for split, own in (("dev", rows[: len(self.lengths)]), ("train", rows[len(self.lengths) :])):
            path = Path("data", load_task(_TASK).data.splits[split].path)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(own))
        return f"{self.shape_name} shape, {model.num_parameters():,} parameters"

    def train(self) -> str:
        # At this rate the adapter changes no output, so that `eval` can be checked.
        return f"{self.training_rows} rows, {self._command('train', '--set', 'recipe.learning_rate=1e-7')}"

    def eval(self) -> str:
        memory = self._command("eval", "--out", "run")
        run = load_run("run")
        tokenizer = countdown.build_tokenizer(self.shape)
        right = [tokenizer.decode(countdown.right_output(length)) for length in self.lengths]
        outputs = [prediction.output for prediction in run.predictions()]
        if wrong := sum(ours != theirs for ours, theirs in zip(outputs, right, strict=True)):
            sys.exit(f"{wrong} of {len(right)} outputs are wrong.")
        if {AFTER_ENGINE_ERROR, AFTER_ENGINE_MISMATCH} & run.record.counts.keys():
            sys.exit("The engine failed its self-check, and the run went through `generate`.")
        if not run.record.training:
            sys.exit("The run did not use the adapter.")
        rate, backoffs = (
            len(right) / run.record.timing["predict_s"],
            run.record.counts.get("memory_backoffs", 0),
        )
        return f"{len(right)} rows, all right, {rate:,.0f} a second, {backoffs} memory back-offs, {memory}"

    def _command(self, verb: str, *options: str) -> str:
        """Describes its peak memory."""
        if self.is_xxl:
            torch.cuda.set_per_process_memory_fraction(_CARD / total_memory(self.device), self.device)
        else:
            options += ("--set", "parameters=null")
        try:
            toolkit([verb, "--task", _TASK, "--model", _MODEL, "--data-dir", "data", *options])
        except SystemExit as stop:
            if stop.code:
                raise
        if self.device.type != "cuda":
            return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB of main memory"
        peak = f"peak {torch.cuda.max_memory_reserved(self.device) / 2**30:.1f} GiB"
        return f"{peak} of the {_CARD / 2**30:.0f} GiB that a 24 GB card leaves" if self.is_xxl else peak


if __name__ == "__main__":
    print(getattr(MainJob(), sys.argv[1])())
