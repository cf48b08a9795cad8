"""Proof search with 10 beams: many proofs together on the engine, against one at a time on `generate`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.frame import Figure, Settings, SkippedError, agreement, race
from toolkit.core.records import Runtime
from toolkit.data.examples import load_dataset
from toolkit.entailment.provers.specs import ProofSystem
from toolkit.entailment.provers.system import ProvingSystem
from toolkit.specs.lookup import load_model, load_task
from toolkit.training.store import NotTrainedError

_TASK, _SYSTEM, _PROVER = "entailmentbank_task1", "nlproofs-small", "flan-t5-small-prover"
_BEAMS = {"prover.generation.num_beams": 10, "prover.generation.num_return_sequences": 10}


def run(settings: Settings) -> Iterator[Figure]:
    gpu = torch.cuda.is_available()
    runtime = Runtime(dtype="bfloat16" if gpu else "float32", data_dir=settings.data_dir)
    task = load_task(_TASK)
    rows = settings.size(128 if gpu else 6, quick=2)
    examples = load_dataset(task, "dev", data_dir=settings.data_dir, limit=rows).examples

    def ready(prover: str) -> ProvingSystem:
        spec = load_model(_SYSTEM, {**_BEAMS, "prover.model": prover})
        assert isinstance(spec, ProofSystem)
        try:
            system = ProvingSystem(task, spec, "dev", runtime)
        except NotTrainedError:
            raise SkippedError(f"first run: toolkit train --task {_TASK} --model {_SYSTEM}") from None
        system.load(examples)
        return system

    with tempfile.TemporaryDirectory() as folder:
        on_generate = Path(folder, f"{_PROVER}.yaml")  # the same name finds the same weights
        on_generate.write_text(f"extends: {_PROVER}\nengine: generate\n")
        ours, peer = ready(_PROVER), ready(str(on_generate))

    timed = race(
        {
            "toolkit": lambda: {p.index: p.output for p in ours.predict(examples)},
            "generate": lambda: {p.index: p.output for row in examples for p in peer.predict([row])},
        },
        settings.repeats,
    )
    proofs, expected = ([timed[name].result[row.index] for row in examples] for name in timed)
    yield Figure(
        f"Proof search, 10 beams, {_SYSTEM}, {'GPU' if gpu else 'CPU'}, {runtime.dtype}",
        "the same search, one proof at a time on `generate`",
        timed["toolkit"].seconds,
        timed["generate"].seconds,
        items=len(examples),
        target=10 if gpu else 3,
        note=f"{agreement(proofs, expected)} proofs equal",
    )
