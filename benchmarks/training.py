"""LoRA training, against `Seq2SeqTrainer` with the settings of the YNU-HPCC paper.

All contenders make one pass over the same NumHG rows in steps of 16, with the model already loaded.
"""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from unittest import mock

import torch
from peft import LoraConfig, get_peft_model
from transformers import DataCollatorForSeq2Seq, PrinterCallback, Seq2SeqTrainer, Seq2SeqTrainingArguments

from benchmarks.frame import Figure, Settings, race
from toolkit.backends.kernels import fast_kernels
from toolkit.backends.tokens import Tokens, load_tokens
from toolkit.backends.weights import load_weights
from toolkit.core.records import Runtime
from toolkit.data.examples import training_examples
from toolkit.prompting.prompts import PromptBuilder
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.lookup import load_model, load_task
from toolkit.training.job import Job
from toolkit.training.loop import fit
from toolkit.training.text import Pair, encode, text_objective
from toolkit.training.tuning import load_trainable_network


def run(settings: Settings) -> Iterator[Figure]:
    task = load_task("numhg_reasoning")
    model = load_model("flan-t5-small-lora" if settings.quick else "flan-t5-base-lora")
    assert isinstance(model, TransformersModel)
    split = "sample" if settings.quick else "dev"
    count = settings.size(1024 if torch.cuda.is_available() else 32, quick=2)
    rows = training_examples(task, split, data_dir=settings.data_dir)[:count]
    builder = PromptBuilder(task, list, Runtime())
    pairs = list(zip(builder.render(rows), map(builder.target, rows), strict=True))
    tokens = load_tokens(model)
    like_the_peer = {"epochs": 1, "held_out": 0, "lora.top_layers": None}
    default = Job(task, model, split, rows, Runtime(), recipe_overrides=like_the_peer)
    paper = replace(default, recipe_name="paper")

    # The paper's float16 needs a GPU, where bfloat16 takes its place. On a CPU its settings mean float32.
    precisions = dict.fromkeys(
        ["float32" if paper.device.type == "cpu" else paper.precision, paper.precision]
    )
    ours = {f"{job.recipe_name} recipe": _toolkit(job, model, tokens, pairs) for job in (default, paper)}
    peers = {f"Seq2SeqTrainer, {name}": _peer(paper, model, tokens, pairs, name) for name in precisions}
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, TOOLKIT_HOME=home):
        timed = race(ours | peers, settings.repeats)
    notes = ("rank 16 on all linear layers, no dropout", "the peer's adapter and dropout")
    for name, note in zip(ours, notes, strict=True):
        for position, peer in enumerate(peers):
            yield Figure(
                f"LoRA training, {model.name}, {name}, {paper.precision}",
                peer,
                timed[name].seconds,
                timed[peer].seconds,
                items=len(rows),
                target=None if position else 2,
                note=note,
            )


def _toolkit(job: Job, model: TransformersModel, tokens: Tokens, pairs: Sequence[Pair]) -> Callable[[], Any]:
    network = load_trainable_network(model, job)
    # A stage of its own each time, so that no repeat resumes from the checkpoint of another.
    return lambda: fit(
        network, text_objective(job, tokens, lambda epoch: pairs, []), job, os.urandom(4).hex()
    )


def _peer(
    job: Job, model: TransformersModel, tokens: Tokens, pairs: Sequence[Pair], precision: str
) -> Callable[[], Any]:
    recipe, lora = job.recipe, job.recipe.lora
    adapter = LoraConfig(
        task_type="SEQ_2_SEQ_LM",
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=list(lora.modules),
    )
    network = get_peft_model(load_weights(model, job.device, torch.float32), adapter)

    def train() -> Any:
        arguments = Seq2SeqTrainingArguments(
            output_dir=str(job.workspace),
            num_train_epochs=recipe.epochs,
            per_device_train_batch_size=recipe.batch_size,
            learning_rate=recipe.learning_rate,
            weight_decay=recipe.weight_decay,
            warmup_steps=recipe.warmup,
            bf16=precision == "bfloat16",
            use_cpu=job.device.type == "cpu",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        rows = [{"input_ids": row.prompt, "labels": row.target} for row in encode(tokens, pairs)]
        trainer = Seq2SeqTrainer(network, arguments, DataCollatorForSeq2Seq(tokens.tokenizer), rows)
        trainer.remove_callback(PrinterCallback)
        with fast_kernels(job.device, getattr(torch, precision)):
            return trainer.train()

    return train
