"""Filling a run with the predictions that it lacks."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from toolkit.backends.loading import release_backends
from toolkit.core.console import progress, say
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.records import Example, Prediction
from toolkit.evaluation.planning import Plan
from toolkit.evaluation.workers import predict_on_workers, shared_block_size
from toolkit.runs.writer import RunWriter
from toolkit.systems.interface import System
from toolkit.systems.supplied import SuppliedModel

Block = Sequence[Example]


def predict_missing(plan: Plan, writer: RunWriter) -> None:
    examples, saved = plan.dataset.examples, writer.predictions
    for stray in saved.keys() - {example.index for example in examples}:
        del saved[stray]
    if len(saved) == len(examples):
        say(f"{writer.folder} already has all {len(examples):,} predictions.")
        return
    if saved:
        say(f"Going on with {writer.folder}: {len(saved):,} of {len(examples):,} predictions are saved.")
    writer.tidy()
    block_size = writer.record.plan.get("block_size") or _block_size(plan)
    writer.update(
        complete=False,
        plan={"block_size": block_size},
        timing={"load_s": 0, "predict_s": 0} | writer.record.timing,
    )

    for fold, system in plan.systems.items():
        rows = [example for example in examples if example.fold == fold]
        if not (blocks := _open_blocks(rows, block_size, system, saved)):
            continue
        with _timed(writer, "load_s"):
            predictions = _start(plan, fold, blocks)
        title = f"{plan.task.name}{f' fold {fold}' if fold else ''}"
        with _timed(writer, "predict_s"), progress(title, len(examples), len(saved)) as advance:
            for _ in writer.add(predictions):
                advance(1)
        if fold and system.trained:
            release_backends()
    if missing := len(examples) - len(saved):
        raise ToolkitError(f"{writer.folder} still lacks {missing:,} predictions. The same command goes on.")


def _block_size(plan: Plan) -> int:
    usual = min(system.block_size for system in plan.systems.values())
    if workers := plan.options.get("workers"):
        return shared_block_size(usual, len(plan.dataset.examples) // len(plan.systems), workers)
    return usual


def _open_blocks(rows: Block, size: int, system: System, saved: dict[int, Prediction]) -> list[Block]:
    blocks = (rows[start : start + size] for start in range(0, len(rows), size))
    missing = ((block, [example for example in block if example.index not in saved]) for block in blocks)
    return [rest if system.batch_invariant else block for block, rest in missing if rest]


def _start(plan: Plan, fold: int | None, blocks: Sequence[Block]) -> Iterator[Prediction]:
    workers, address = plan.options.get("workers"), plan.options.get("ray_address")
    if workers or address:
        if isinstance(plan.model, SuppliedModel):
            raise InputError("Workers need a registered model, not one in this process's memory.")
        split = plan.dataset.split
        return predict_on_workers(
            plan.task, plan.model, split, plan.runtime, fold, blocks, workers=workers or 1, address=address
        )
    system = plan.systems[fold]
    system.load([example for block in blocks for example in block])
    return (prediction for block in blocks for prediction in system.predict(block))


@contextmanager
def _timed(writer: RunWriter, name: str) -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    finally:
        timing = writer.record.timing
        writer.update(timing=timing | {name: round(timing[name] + time.perf_counter() - start, 3)})
