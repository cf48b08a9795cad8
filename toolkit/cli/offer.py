"""What `eval` says, and on a terminal asks, when a text model has not been trained yet."""

import sys
from collections.abc import Sequence

from toolkit.backends.devices import dtype_name
from toolkit.core.console import console, say
from toolkit.core.errors import InputError, MissingDataError
from toolkit.core.records import Example
from toolkit.data.examples import fold_count, training_examples
from toolkit.specs.request import EvalRequest
from toolkit.training.estimate import Estimate, estimate_training, sizes_that_fit
from toolkit.training.store import UntrainedError, UntrainedTextModelError

_DAY = 24 * 3600
_OTHER_ADAPTER = "To use an adapter made elsewhere, add --set adapter=<folder or hub id>."


def offer_training(
    untrained: UntrainedTextModelError, request: EvalRequest, *, seeds: int, may_ask: bool
) -> None:
    """Returns if the user agrees to train. Otherwise it raises an error, with the ways on."""
    task, model, runtime = untrained.task, untrained.model, request.runtime
    asks = may_ask and sys.stdin.isatty() and sys.stderr.isatty()
    lacking = None
    try:
        rows = _rows(untrained, request, download=asks) * seeds
    except MissingDataError as missing:
        rows, lacking = [], missing
    estimate = estimate_training(task, model, rows, runtime)
    fits = estimate is None or estimate.fits
    lines = [_needs(estimate)] if estimate else []
    other_adapter = [_OTHER_ADAPTER] if model.uses_lora else []
    if asks and fits and lacking:
        raise MissingDataError("\n".join([untrained.summary, *lines, str(lacking), *other_adapter])) from None
    if asks and fits:
        say("\n".join([untrained.summary, *lines]))
        if _agrees():
            return
        raise InputError("\n".join([f"Nothing was trained. {untrained.remedy}", *other_adapter])) from None

    if fits:
        lines.append(untrained.remedy)
    else:
        lines.append("So it cannot be trained here.")
        lines += _smaller(sizes_that_fit(task, model, rows, runtime))
        lines.append(f"On a larger machine: {untrained.remedy}")
    raise InputError("\n".join([untrained.summary, *lines, *other_adapter])) from None


def _rows(untrained: UntrainedError, request: EvalRequest, *, download: bool) -> list[Example]:
    """Those of all the trainings that the command needs."""
    task, fold, data_dir = untrained.task, request.fold, request.runtime.data_dir
    split = untrained.split or task.data.default_split
    count = fold_count(task, split)
    folds: Sequence[int | None] = range(1, count + 1) if count and not fold else [fold]
    return [
        row
        for each in folds
        for row in training_examples(task, split, data_dir=data_dir, fold=each, download=download)
    ]


def _needs(estimate: Estimate) -> str:
    download = f"up to {_size(estimate.download)}, with {_size(estimate.free_disk)} free on the disk"
    lines = [
        f"Training it on {estimate.device} in {dtype_name(estimate.dtype)} needs:",
        f"Download  {download if estimate.download else 'nothing, the weights are here'}",
        f"Memory    about {_size(estimate.memory)}, of {_size(estimate.present_memory)}",
    ]
    if estimate.seconds and estimate.fits:
        lines.append(f"Time      {_duration(estimate.seconds)}. It resumes if it is interrupted")
    return "\n  ".join(lines)


def _smaller(sizes: Sequence[Estimate]) -> list[str]:
    def command(estimate: Estimate) -> str:
        time = f" ({_duration(estimate.seconds)})" if estimate.seconds else ""
        return f"--model {estimate.model.name} --train{time}"

    lines = [f"The largest size that fits is {command(each)}." for each in sizes[:1]]
    quick = [each for each in sizes if (each.seconds or 0) <= _DAY]
    if quick and quick[0] is not sizes[0]:
        lines.append(f"The largest that trains within a day is {command(quick[0])}.")
    return lines


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB"


def _duration(seconds: float) -> str:
    for unit, length in (("days", _DAY), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"roughly {seconds / length:,.0f} {unit}"
    return "a minute or two"


def _agrees() -> bool:
    """The question goes to standard error, since standard output may be a file of results."""
    try:
        reply = console(stderr=True).input("Train it now? [y/N] ", markup=False)
    except EOFError:
        return False
    return reply.strip().lower() in ("y", "yes")
