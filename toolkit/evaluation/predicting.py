"""Filling a run with the predictions that it lacks."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from toolkit.backends.opening import release_backends
from toolkit.backends.resuming import by_one_engine
from toolkit.core.console import progress, say
from toolkit.core.errors import ToolkitError, listed
from toolkit.core.places import cache_dir
from toolkit.core.records import Example, Prediction
from toolkit.distributed.workers import Block, predict_on_workers, shared_block_size
from toolkit.evaluation.planning import RunPlan, joint_identity
from toolkit.runs.folder import PREDICTIONS, RECORD, read_predictions
from toolkit.runs.writer import RunWriter, holds_same_run, identified
from toolkit.specs.lookup import calls_api
from toolkit.systems.interface import System

PROVISIONAL = "provisional_rows"
"""The count that marks a row from outside its fixed block, where it may have been rounded otherwise."""
_MOST_CAUSES = 5


class IncompleteRunError(ToolkitError):
    """Some rows have no prediction, though all were tried. Other runs can go on."""


def negotiated(plan: RunPlan, folder: Path) -> RunPlan:
    """The plan with what its servers accept, so that the run records what is really sent.

    `folder` is where the run would be written as it stands.
    """
    if not calls_api(plan.model):
        return plan
    is_begun = holds_same_run(folder, plan.record)
    saved = read_predictions(folder / PREDICTIONS).values() if is_begun else ()
    # A finished run needs no server, unless reasoning may have left its replies empty.
    if len(saved) == plan.record.n and not any("empty_replies" in each.counts for each in saved):
        return plan
    # Processes that start together would each pay for the first prompts.
    with FileLock(cache_dir("locks") / plan.record.identity):
        for fold, system in plan.systems.items():
            system.negotiate(_rows_of(plan, fold))
    if (model := joint_identity(plan.systems.values())) == plan.record.model:
        return plan
    if is_begun and not saved:  # An attempt that got no reply must not stand in this run's way.
        (folder / PREDICTIONS).unlink(missing_ok=True)
        (folder / RECORD).unlink()
    return replace(plan, record=identified(plan.record.model_copy(update={"model": model})))


def predict_missing(plan: RunPlan, writer: RunWriter) -> None:
    examples, saved = plan.dataset.examples, writer.predictions
    for index in [index for index, prediction in saved.items() if PROVISIONAL in prediction.counts]:
        del saved[index]
    if all(example.index in saved for example in examples):
        _drop_strays(plan, writer)
        say(f"{writer.folder} already has all {len(examples):,} predictions.")
        return
    if saved:
        say(f"Going on with {writer.folder}: {len(saved):,} of {len(examples):,} predictions are saved.")
    predictor = Predictor(plan, writer)
    block_size = writer.record.plan.get("block_size") or _block_size(plan)
    writer.update(plan={"block_size": block_size})
    for fold, system in plan.systems.items():
        if blocks := _open_blocks(_rows_of(plan, fold), block_size, system, saved):
            title = f"{plan.task.name}{f' fold {fold}' if fold else ''}"
            predictor.load(fold)
            with progress(title, len(examples), len(saved)) as advance:
                predictor.predict(fold, blocks, advance)
    predictor.require(examples)


class Predictor:
    """Saves the predictions of a plan's systems, and keeps the rows that failed."""

    def __init__(self, plan: RunPlan, writer: RunWriter) -> None:
        self._plan, self._writer = plan, writer
        self._failed: list[Prediction] = []
        self._loaded: set[int | None] = set()
        _drop_strays(plan, writer)
        writer.tidy()
        writer.update(complete=False, timing={"load_s": 0, "predict_s": 0} | writer.record.timing)

    def load(self, fold: int | None) -> None:
        """For all rows that the fold lacks, so that a prompt that it cannot take is refused at the start."""
        if not (self._plan.request.uses_workers or fold in self._loaded):
            rows = [row for row in _rows_of(self._plan, fold) if row.index not in self._writer.predictions]
            with _timed(self._writer, "load_s"):
                self._plan.systems[fold].load(rows)
            self._loaded.add(fold)

    def predict(
        self,
        fold: int | None,
        blocks: Sequence[Block],
        advance: Callable[[int], None],
        *,
        provisional: bool = False,
    ) -> None:
        request, system, writer = self._plan.request, self._plan.systems[fold], self._writer
        self.load(fold)
        if request.uses_workers:
            workers, address = request.workers or 1, request.ray_address
            predictions = predict_on_workers(system, blocks, workers=workers, address=address)
        else:
            predictions = (prediction for block in blocks for prediction in system.predict(block))
        if not system.batch_invariant:
            predictions = by_one_engine(predictions, writer.predictions)
        if provisional:
            predictions = (replace(each, counts={**each.counts, PROVISIONAL: 1}) for each in predictions)
        with _timed(writer, "predict_s"):
            for _ in writer.add(_setting_aside(predictions, self._failed)):
                advance(1)
        if fold and system.trained:
            release_backends()

    def require(self, examples: Sequence[Example]) -> None:
        """Stop unless all of these have a prediction."""
        writer, saved, total = self._writer, self._writer.predictions, self._plan.record.n
        # If every row is refused, the fault is not the rows'.
        can_count = any(prediction.error is None for prediction in saved.values())
        if can_count and self._plan.request.refused_as_wrong:
            list(writer.add(each for each in self._failed if "refused_rows" in each.counts))
        if any(example.index not in saved for example in examples):
            lines = [f"{writer.folder} still lacks {total - len(saved):,} of {total:,} predictions."]
            lines += _explain([each for each in self._failed if each.index not in saved], can_count)
            raise IncompleteRunError("\n".join(lines))


def _rows_of(plan: RunPlan, fold: int | None) -> Block:
    return [example for example in plan.dataset.examples if example.fold == fold]


def _drop_strays(plan: RunPlan, writer: RunWriter) -> None:
    for stray in writer.predictions.keys() - {example.index for example in plan.dataset.examples}:
        del writer.predictions[stray]


def _setting_aside(predictions: Iterable[Prediction], failed: list[Prediction]) -> Iterator[Prediction]:
    """A filtered row is a result. Any other without an output waits for the user."""
    for prediction in predictions:
        if prediction.error is None or "filtered_rows" in prediction.counts:
            yield prediction
        else:
            failed.append(prediction)


def _explain(failed: Sequence[Prediction], can_count: bool) -> Iterator[str]:
    by_cause = defaultdict(list)
    for prediction in sorted(failed, key=lambda prediction: prediction.index):
        by_cause[prediction.error].append(prediction.index)
    causes = sorted(by_cause.items(), key=lambda item: -len(item[1]))
    for cause, rows in causes[:_MOST_CAUSES]:
        yield f"  Row index {listed(rows, 20)}: {cause}"
    if others := sorted(row for _, rows in causes[_MOST_CAUSES:] for row in rows):
        yield f"  Row index {listed(others, 20)}: other causes"
    yield "All other rows are saved, and the same command asks only for these."
    if any("unanswered_rows" in each.counts for each in failed):
        yield "For a slow or busy server, raise model.timeout or model.retries, or lower model.concurrency."
    if can_count and (refused := sum("refused_rows" in each.counts for each in failed)):
        yield f"To count the {refused:,} that the server refused as wrong, add --refused-as-wrong."


def _block_size(plan: RunPlan) -> int:
    usual = min(system.block_size for system in plan.systems.values())
    if workers := plan.request.workers:
        return shared_block_size(usual, len(plan.dataset.examples) // len(plan.systems), workers)
    return usual


def _open_blocks(rows: Block, size: int, system: System[Any], saved: dict[int, Prediction]) -> list[Block]:
    blocks = (rows[start : start + size] for start in range(0, len(rows), size))
    missing = ((block, [example for example in block if example.index not in saved]) for block in blocks)
    return [rest if system.batch_invariant else block for block, rest in missing if rest]


@contextmanager
def _timed(writer: RunWriter, name: str) -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    finally:
        timing = writer.record.timing
        writer.update(timing=timing | {name: round(timing[name] + time.perf_counter() - start, 3)})
