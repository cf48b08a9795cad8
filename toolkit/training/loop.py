"""The one training loop: the transformers Trainer, for any network and any loss."""

import gc
import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Generic

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import (
    GradientCheckpointingLayer,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from toolkit.backends.devices import is_out_of_memory, total_memory
from toolkit.backends.kernels import fast_kernels
from toolkit.core.console import progress
from toolkit.core.errors import ToolkitError
from toolkit.training.batches import ACCELERATOR_PASS_TOKENS, CPU_PASS_TOKENS, BatchOrder, Row, micro_batches
from toolkit.training.checkpoints import WEIGHTS_FILE, Checkpoints, load_trainable, save_trainable
from toolkit.training.heap import keep_freed_memory, release_if_scarce
from toolkit.training.job import Fit, Job


@dataclass(frozen=True)
class Objective(Generic[Row]):
    """What a network is to learn. A row is whatever `loss` understands."""

    draw: Callable[[int], Sequence[Row]]
    """The rows of an epoch, from 0. The same number must give the same rows."""
    loss: Callable[[Any, Sequence[Row]], Tensor]
    """The network's mean loss on some rows, whose tensors it makes on `job.device`."""
    learning_rate: float
    """Unless the recipe names one."""
    length: Callable[[Row], int] | None = None
    """About how many tokens a row has. Without it a batch is never split, as in-batch negatives need."""
    weight: Callable[[Row], int] = lambda row: 1
    """How many of the terms that `loss` averages come from a row."""
    held_out: Sequence[Row] = ()
    score: Callable[[Any, Sequence[Row]], float] | None = None
    """A mean over some held-out rows, higher being better. By default, their loss selects the weights."""


def fit(network: nn.Module, objective: Objective[Row], job: Job, stage: str = "") -> Fit:
    """Train the parameters that require gradients, and leave the best of them in the network.

    It resumes from the job's last checkpoint. Seed any new parameters before the call. A job that fits
    more than once names each `stage`.
    """
    if job.device.type == "cpu":
        keep_freed_memory()
    trainer = _Trainer(network.to(job.device), objective, job, job.workspace / stage)
    checkpoints, order = trainer.checkpoints, trainer.order
    if checkpoints.latest:
        job.say(f"Resuming from step {checkpoints.step:,} of {order.steps:,}.")
    with ExitStack() as held:
        if job.processes.is_main_process:
            trainer.advance = held.enter_context(progress(job.title, order.steps, checkpoints.step))
        held.enter_context(fast_kernels(job.device, getattr(torch, job.precision)))
        try:
            trainer.train(resume_from_checkpoint=checkpoints.latest and str(checkpoints.latest))
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise ToolkitError(f"Training ran out of memory. {trainer.ways_to_save_memory()}") from None
    job.processes.wait_for_everyone()
    if selection := checkpoints.best():
        load_trainable(network, checkpoints.best_file)
        job.say(f"Keeping the weights of step {selection['step']:,}.")
    network.eval()
    return Fit(order.steps, order.steps / order.steps_per_epoch, *checkpoints.spent(), selection)


class _Learner(nn.Module):
    """The loss as a forward pass, which is what distributed training synchronises."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, loss: Callable[[Any], Tensor]) -> Tensor:
        return loss(self.network)


class _Arguments(TrainingArguments):
    """One process drives the job's device. The Trainer would take the first GPU, and copy to all others."""

    chosen_device: torch.device | None = None
    n_gpu = 0

    @property
    def device(self) -> torch.device:
        return self.chosen_device or super().device


def _may_skip_weights(network: nn.Module) -> bool:
    """A pass may leave out a pooler or an expert. T5 has neither, so DDP need not search after each pass."""
    config: Any = getattr(network, "config", None)
    return not (config and config.model_type in ("t5", "mt5"))


def _arguments(job: Job, network: nn.Module, folder: Path, learning_rate: float, steps: int) -> _Arguments:
    recipe = job.recipe
    arguments = _Arguments(
        output_dir=str(folder),
        max_steps=steps,
        learning_rate=recipe.learning_rate or learning_rate,
        lr_scheduler_type=recipe.schedule,
        # The first step of a warm-up has a rate of 0, so a very short training goes without.
        warmup_steps=round(recipe.warmup * steps) if steps > 1 else 0,
        weight_decay=recipe.weight_decay,
        max_grad_norm=recipe.max_grad_norm,
        seed=job.runtime.seed,
        use_cpu=job.device.type == "cpu",
        ddp_find_unused_parameters=_may_skip_weights(network),
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
        log_level="error",
    )
    arguments.chosen_device = job.device
    return arguments


class _Trainer(Trainer, Generic[Row]):
    """Its data are the numbers of the steps: the order turns each into rows, which the processes share."""

    def __init__(self, network: nn.Module, objective: Objective[Row], job: Job, folder: Path) -> None:
        self.network, self.objective, self.job = network, objective, job
        self.order = BatchOrder(objective.draw, objective.length, job.recipe, job.runtime.seed)
        self.checkpoints = Checkpoints(folder)
        default_tokens = CPU_PASS_TOKENS if job.device.type == "cpu" else ACCELERATOR_PASS_TOKENS
        self.tokens = job.recipe.micro_batch_tokens or default_tokens
        self.advance: Callable[[int], None] = lambda steps: None
        self._losses: list[float] = []
        arguments = _arguments(job, network, folder, objective.learning_rate, self.order.steps)
        super().__init__(_Learner(network), arguments, callbacks=[_AfterStep(self._after_step)])
        self.accelerator.device_placement = False
        self.remove_callback(PrinterCallback)

    def get_train_dataloader(self) -> DataLoader[Any]:
        steps: Any = range(self.order.steps)
        return DataLoader(steps, collate_fn=lambda numbers: {"step": numbers[0]})

    def training_step(
        self, model: nn.Module, inputs: dict[str, int], num_items_in_batch: Any = None
    ) -> Tensor:
        step = inputs["step"]
        model.train(self.job.recipe.dropout)
        self._enable_training_layers(self.network)
        while (total := self._try_step(model, step)) is None:
            model.zero_grad()
            gc.collect()
            torch.cuda.empty_cache()
            self.job.say(f"Out of memory. Going on with at most {self.tokens:,} tokens in a forward pass.")
        self._losses.append(self._sum(total.item()) / self.job.processes.num_processes)
        if not math.isfinite(self._losses[-1]):
            raise ToolkitError(f"The loss is not finite at step {step + 1}. Lower recipe.learning_rate.")
        return total

    def _try_step(self, model: nn.Module, step: int) -> Tensor | None:
        """None if memory ran out and the passes were made smaller. Returning frees the failed pass."""
        processes, rows, length = self.job.processes, self.order.rows(step), self.objective.length
        torch.manual_seed(hash((self.job.runtime.seed, step, processes.process_index)))
        try:
            return self._backpropagate(model, rows)
        except (RuntimeError, MemoryError) as error:
            # One process cannot repeat a step alone: the others wait for its gradients.
            if not (is_out_of_memory(error) and length and processes.num_processes == 1):
                raise
            sizes = [len(batch) * length(batch[0]) for batch in self._split(rows) if len(batch) > 1]
            if not sizes:
                raise
            self.tokens = max(sizes) // 2
            return None

    def _backpropagate(self, model: nn.Module, rows: Sequence[Row]) -> Tensor:
        processes = self.job.processes
        # Gradients are averaged over the processes. One that has no row must still take part.
        own = self._own(rows)
        scale = processes.num_processes / self._weight(rows) if own else 0.0
        batches = self._split(own or rows[:1])
        total = torch.zeros((), device=self.job.device)
        for batch in batches:
            with nullcontext() if batch is batches[-1] else self.accelerator.no_sync(model):
                total += self._one_pass(model, batch, scale * self._weight(batch))
            release_if_scarce(total_memory(torch.device("cpu")))
        return total

    def _one_pass(self, model: nn.Module, rows: Sequence[Row], share: float) -> Tensor:
        """Returning frees the graph, whose many small nodes would fragment the heap for the next pass."""
        with self._autocast():
            loss = share * model(lambda network: self.objective.loss(network, rows))
        self.accelerator.backward(loss)
        return loss.detach()

    def ways_to_save_memory(self) -> str:
        if not self.objective.length:
            return f"Lower recipe.batch_size, which is {self.job.recipe.batch_size}."
        settings = [] if self.job.recipe.gradient_checkpointing else ["gradient_checkpointing=true"]
        if self.job.processes.num_processes > 1:
            settings.append(f"micro_batch_tokens={self.tokens // 2}")
        if not settings:
            return "Use a smaller model, 8-bit weights or shorter prompts."
        return "Run it again, to resume, with " + " or ".join(f"--set recipe.{s}" for s in settings) + "."

    @staticmethod
    def _enable_training_layers(network: nn.Module) -> None:
        """An adapter's dropout and gradient checkpointing work even with the network's own dropout off."""
        for name, module in network.named_modules():
            recomputes = isinstance(module, GradientCheckpointingLayer) and module.gradient_checkpointing
            if recomputes or "lora_dropout" in name:
                module.training = True

    def _own(self, rows: Sequence[Row]) -> Sequence[Row]:
        return rows[self.job.processes.process_index :: self.job.processes.num_processes]

    def _weight(self, rows: Sequence[Row]) -> int:
        return sum(map(self.objective.weight, rows))

    def _split(self, rows: Sequence[Row]) -> list[list[Row]]:
        if self.objective.length:
            return micro_batches(rows, self.objective.length, self.tokens)
        return micro_batches(rows, lambda row: 1, self.job.recipe.rows_per_step)

    def _sum(self, value: float) -> float:
        """Over the processes."""
        return self.accelerator.reduce(torch.tensor(float(value), device=self.job.device), "sum").item()

    def _autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.job.device.type, torch.bfloat16, enabled=self.job.precision == "bfloat16")

    def _after_step(self, step: int) -> bool:
        """Report and evaluate when it is time. Returns whether to save a checkpoint."""
        self.advance(1)
        recipe, steps = self.job.recipe, self.order.steps
        interval = math.ceil(self.order.steps_per_epoch / recipe.evaluations_per_epoch)
        evaluates = bool(self.objective.held_out) and (step % interval == 0 or step == steps)
        if evaluates or step % math.ceil(steps / 20) == 0 or step == steps:
            line = f"Step {step:,} of {steps:,}: loss {fmean(self._losses):.4f}"
            self.job.say(f"{line}, {self._select(step)}" if evaluates else line)
            self._losses.clear()
        if step == steps:
            return False
        if recipe.checkpoint_steps:
            return step % recipe.checkpoint_steps == 0
        return bool(self._sum(self.job.processes.is_main_process and self.checkpoints.is_due()))

    def _select(self, step: int) -> str:
        """Keep the weights if they do best on the held-out rows so far, and describe how they did."""
        objective, rows = self.objective, self.objective.held_out
        name, sign = ("score", 1) if objective.score else ("loss", -1)
        measure = objective.score or objective.loss
        weigh: Callable[[Sequence[Row]], int] = len if objective.score else self._weight
        self.network.eval()
        with torch.no_grad(), self._autocast():
            total = sum(
                float(measure(self.network, part)) * weigh(part) for part in self._split(self._own(rows))
            )
        value = self._sum(total) / weigh(rows)
        if self.job.processes.is_main_process:
            best = self.checkpoints.best()
            if not best or sign * value >= sign * best[name]:
                save_trainable(self.network, self.checkpoints.best_file, {"step": step, name: value})
        return f"held-out {name} {value:.4f} on {len(rows):,} rows"

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        started = time.monotonic()
        super()._save_checkpoint(model, trial)
        self.job.processes.wait_for_everyone()
        if self.job.processes.is_main_process:
            self.checkpoints.seal(self.state.global_step, time.monotonic() - started)

    def _save(self, output_dir: str, state_dict: Any = None) -> None:
        if self.job.processes.is_main_process:
            save_trainable(self.network, Path(output_dir) / WEIGHTS_FILE)

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        load_trainable(self.network, Path(resume_from_checkpoint) / WEIGHTS_FILE)


class _AfterStep(TrainerCallback):
    def __init__(self, should_save: Callable[[int], bool]) -> None:
        self._should_save = should_save

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        control.should_save = self._should_save(state.global_step)
