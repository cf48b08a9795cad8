"""The whole `toolkit eval` command beside the whole lm-eval command, on the same prompts."""

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.frame import TOOLKIT, Figure, Settings, agreement, race, require, run_command
from benchmarks.workloads import local_model, split_of
from toolkit.backends.checkpoints import checkpoint_folder
from toolkit.backends.devices import choose_device, choose_dtype, dtype_name
from toolkit.runs.folder import load_run
from toolkit.specs.lookup import load_task

TASK = "numhg_reasoning"
# The model is fetched beforehand, so that neither command waits for the network.
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}


class Peer(NamedTuple):
    name: str
    module: str
    exact_cap: bool
    """lm-eval adds the prompt's length to its cap, though a T5 output does not hold the prompt."""
    target: float | None


_MENDED = "benchmarks.mended_lm_eval"
RELEASED = Peer("lm-eval as released", "lm_eval", exact_cap=False, target=None)
OWN_CAP = Peer("lm-eval mended, with its own cap", _MENDED, exact_cap=False, target=2)
SAME_CAP = Peer("lm-eval mended, with the same cap", _MENDED, exact_cap=True, target=2)


def run(settings: Settings) -> Iterator[Figure]:
    yield from compare(settings, settings.size(256, quick=2), [SAME_CAP, OWN_CAP])
    yield from compare(settings, settings.size(16, quick=1), [RELEASED])


def compare(settings: Settings, limit: int | None, peers: Sequence[Peer]) -> Iterator[Figure]:
    require("lm_eval")
    spec = local_model(settings.model)
    checkpoint_folder(spec.weights, spec.revision, weights=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        # In each turn the toolkit runs first, and leaves its prompts in the folder for lm-eval.
        contenders = {"toolkit": partial(_toolkit, settings, limit, folder)}
        contenders |= {peer.name: partial(_lm_eval, settings, peer, folder) for peer in peers}
        timed = race(contenders, settings.repeats)
    ours = timed["toolkit"]
    for peer in peers:
        yield Figure(
            f"The whole `toolkit eval` command, {settings.model}, {len(ours.result):,} rows",
            peer.name,
            ours.seconds,
            timed[peer.name].seconds,
            target=peer.target,
            note=f"equal outputs: {agreement(ours.result, timed[peer.name].result)}",
        )


def _toolkit(settings: Settings, limit: int | None, folder: Path) -> list[str]:
    out = Path(tempfile.mkdtemp(dir=folder), "run")
    options = ["--task", TASK, "--model", settings.model, "--split", split_of(settings), "--out", str(out)]
    options += ["--limit", str(limit)] if limit else []
    options += ["--data-dir", str(settings.data_dir)] if settings.data_dir else []
    run_command(TOOLKIT, "eval", *options, **OFFLINE)
    finished = load_run(out)
    pairs = list(zip(finished.predictions(), finished.examples(), strict=True))
    rows = [json.dumps({"prompt": prediction.prompt, "gold": example.gold}) for prediction, example in pairs]
    (folder / "rows.jsonl").write_text("\n".join(rows))
    return [prediction.output.strip() for prediction, _ in pairs]


def _lm_eval(settings: Settings, peer: Peer, folder: Path) -> list[str]:
    tokens = load_task(TASK).generation.max_new_tokens
    cap = {"max_length": tokens + 1} if peer.exact_cap else {"max_gen_toks": tokens}
    out = Path(tempfile.mkdtemp(dir=folder))
    task: dict[str, Any] = {
        "task": "same_prompts",
        "dataset_path": "json",
        "dataset_kwargs": {
            "data_files": {"test": str(folder / "rows.jsonl")},
            "cache_dir": str(folder / "cache"),
        },
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "prompt",
        "doc_to_target": "gold",
        "generation_kwargs": {"until": ["</s>"], "do_sample": False, **cap},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    (out / "task.yaml").write_text(json.dumps(task))
    spec, device = local_model(settings.model), choose_device(None)
    model = {
        "pretrained": checkpoint_folder(spec.weights, spec.revision, weights=True),
        "dtype": dtype_name(choose_dtype(None, device)),
        "max_length": 4096,  # or it would cut prompts at 512 tokens
    }
    options = {
        "--model": "hf",
        "--model_args": ",".join(f"{name}={value}" for name, value in model.items()),
        "--tasks": str(out / "task.yaml"),
        "--device": str(device),
        "--batch_size": "8" if device.type == "cpu" else "128",
        "--output_path": str(out),
    }
    words = [word for option in options.items() for word in option]
    run_command(sys.executable, "-m", peer.module, *words, "--log_samples", **OFFLINE)
    with next(out.rglob("samples_*.jsonl")).open(encoding="utf-8") as lines:
        samples = sorted(map(json.loads, lines), key=lambda sample: sample["doc_id"])
    return [sample["filtered_resps"][0].strip() for sample in samples]
