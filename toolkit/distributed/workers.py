"""Predicting on a pool of Ray Data actors, on this machine or a cluster."""

import json
import logging
import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.records import Example, Prediction, Runtime
from toolkit.distributed.packing import open_package, pack
from toolkit.distributed.ray_session import ray_session
from toolkit.specs.lookup import calls_api
from toolkit.specs.model import Model
from toolkit.specs.task import Task
from toolkit.systems.interface import System, build_system
from toolkit.systems.supplied import SuppliedModel

if TYPE_CHECKING:
    from toolkit.distributed.shipping import Shipment

Block = Sequence[Example]

_BLOCKS_PER_WORKER = 4
_ATTEMPTS = 3
"""At one block. Ray Data has no limit, and would never end if a block always ran out of memory."""


@dataclass(frozen=True)
class _Job:
    specs: "tuple[Task, Model] | Shipment"
    split: str
    runtime: Runtime
    fold: int | None
    identity: dict[str, Any]


def shared_block_size(usual: int, rows: int, workers: int) -> int:
    """Small enough that each worker gets several blocks, and none waits long for the last."""
    return min(usual, -(-rows // (workers * _BLOCKS_PER_WORKER)))


def predict_on_workers(
    system: System[Any], blocks: Sequence[Block], *, workers: int, address: str | None
) -> Iterator[Prediction]:
    """The blocks' predictions, as they finish. A block whose worker dies is given out again."""
    runtime = system.runtime
    if system.batch_invariant:
        size = shared_block_size(system.block_size, sum(map(len, blocks)), workers)
        blocks = [block[start : start + size] for block in blocks for start in range(0, len(block), size)]
    job = _Job((system.task, system.model), system.split, runtime, system.fold, system.identity())
    if "bfloat16" not in json.dumps(job.identity):  # a worker with a GPU would choose it by default
        job = replace(job, runtime=replace(runtime, dtype="float32"))

    with ray_session(address, workers) as shares_files:
        from toolkit.distributed.shipping import ship

        resources = _resources_of_one(workers, runtime.device)
        if not shares_files:
            job = replace(job, specs=ship(pack(system)), runtime=replace(job.runtime, data_dir=None))
        yield from _run_pool(job, blocks, min(workers, len(blocks)), resources)


def refuse_unsuited(model: Model, runtime: Runtime) -> None:
    if isinstance(model, SuppliedModel):
        raise InputError("Workers need a registered model, not one in this process's memory.")
    if calls_api(model):
        raise InputError(
            f"{model.name} calls an API. Its key, cap, rate limits and reply cache stay in one process, "
            "so it takes no workers. Raise the API model's `concurrency` instead."
        )
    if ":" in (runtime.device or ""):
        raise InputError(
            f"--device {runtime.device}: each worker takes its own GPU. Choose with CUDA_VISIBLE_DEVICES."
        )


def _resources_of_one(workers: int, device: str | None) -> dict[str, int]:
    """One GPU, if there are any, and an equal share of the cores. Ray would wait for ever for more."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus = int(device != "cpu" and any(node.get("GPU") for node in nodes))

    def room(cores: int) -> int:
        return int(sum(min(n.get("CPU", 0) // cores, n.get("GPU", 0) if gpus else workers) for n in nodes))

    if room(1) < workers:
        each = "a GPU and a core" if gpus else "a core"
        raise InputError(f"--workers {workers}: each needs {each}, and Ray has room for {room(1)}.")
    cores = 1
    while room(cores + 1) >= workers:
        cores += 1
    return {"num_cpus": cores, "num_gpus": gpus}


def _run_pool(
    job: _Job, blocks: Sequence[Block], size: int, resources: dict[str, int]
) -> Iterator[Prediction]:
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    # A row of Ray Data is a whole block. As Arrow columns, the examples' fields would change their types.
    rows = ray.data.from_items(
        [{"block": pickle.dumps(block)} for block in blocks], override_num_blocks=len(blocks)
    )
    rows.context.enable_progress_bars = False
    results = rows.map_batches(
        _Worker,
        fn_constructor_args=[job, ray.remote(num_cpus=0)(_attempt_counter()).remote()],
        batch_size=None,
        compute=ray.data.ActorPoolStrategy(size=size, max_tasks_in_flight_per_actor=1),
        **resources,
    )
    try:
        for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
            for predictions, error in map(pickle.loads, batch["result"]):
                yield from predictions
                if error:
                    raise error
    except ray.exceptions.RayError as error:
        raise ToolkitError(f"A worker failed. What was finished is saved.\n{error}") from None


def _attempt_counter() -> type:
    """An actor that outlives the workers. As a local class it travels whole, and imports nothing."""

    class Attempts:
        def __init__(self) -> None:
            self._counts: Counter[int] = Counter()

        def begin(self, first_row: int) -> int:
            self._counts[first_row] += 1
            return self._counts[first_row]

    return Attempts


class _Worker:
    def __init__(self, job: _Job, attempts: Any) -> None:
        self._job = job
        self._attempts = attempts

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[bytes]]:
        return {"result": [pickle.dumps(self._predict(pickle.loads(block))) for block in batch["block"]]}

    def _predict(self, block: Block) -> tuple[list[Prediction], ToolkitError | None]:
        """An error goes back as a value, so that it keeps its message and exit status."""
        import ray

        if ray.get(self._attempts.begin.remote(row := block[0].index)) > _ATTEMPTS:
            cause = f"{_ATTEMPTS} workers died on the block from row {row}, perhaps for lack of memory."
            return [], ToolkitError(f"{cause} Use fewer workers, or a smaller model.batch_size.")
        predictions: list[Prediction] = []
        try:
            self._system.load(block)
            for prediction in self._system.predict(block):
                predictions.append(prediction)
        except ToolkitError as error:
            return predictions, error
        return predictions, None

    @cached_property
    def _system(self) -> System[Any]:
        job = self._job
        task, model = job.specs if isinstance(job.specs, tuple) else open_package(job.specs.unpack())
        system = build_system(task, model, job.split, job.runtime, job.fold)
        ours, recorded = system.identity(), job.identity
        if differing := sorted(key for key in ours | recorded if ours.get(key) != recorded.get(key)):
            details = "; ".join(f"{key} is {ours.get(key)}, not {recorded.get(key)}" for key in differing)
            raise ToolkitError(
                f"A worker's model is not the one that the run records: {details}. Pin the model's revision, "
                "install the same toolkit everywhere, and start a bfloat16 run on a machine like the workers."
            )
        return system
