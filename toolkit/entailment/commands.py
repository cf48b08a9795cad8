"""Commands for proof systems."""

import json
from pathlib import Path
from typing import Annotated

import typer

from toolkit.cli.options import DataDir, Limit, ModelName, Sets, TaskName


def export_prover_examples(
    task: TaskName,
    out: Annotated[Path, typer.Option(help="The JSON-lines file to write.", dir_okay=False)],
    model: ModelName = "nlproofs-gpt",
    epochs: Annotated[int, typer.Option(min=1, max=1000, help="How many fresh draws of the examples.")] = 1,
    split: Annotated[str | None, typer.Option(help="The split that the prover is to be scored on.")] = None,
    seed: Annotated[int, typer.Option(help="Decides the draws.")] = 42,
    limit: Limit = None,
    sets: Sets = None,
    data_dir: DataDir = None,
) -> None:
    """Write a prover's training examples as an OpenAI chat fine-tuning file."""
    from toolkit.core.console import say
    from toolkit.core.errors import InputError
    from toolkit.core.files import replacing
    from toolkit.core.records import Prompt
    from toolkit.data.examples import training_examples
    from toolkit.entailment.parts import teaching_task
    from toolkit.entailment.proofs.trees import training_proofs
    from toolkit.entailment.provers.prover_examples import ProverExamples
    from toolkit.entailment.provers.specs import ProofSystem
    from toolkit.specs.lookup import load_model, load_task
    from toolkit.specs.overrides import Overrides

    overrides = Overrides.parse(sets or ())
    system = load_model(model, overrides.model)
    if not isinstance(system, ProofSystem):
        raise InputError(f"--model: {system.name} is not a proof system. Try nlproofs-gpt.")
    source = teaching_task(system, load_task(task, overrides=overrides.task))
    rows = training_examples(source, split or source.data.default_split, data_dir=data_dir)[:limit]
    prover = system.provers[-1]
    examples = ProverExamples(training_proofs(rows, source.name), prover.format, seed)
    try:
        with replacing(out) as partial, partial.open("w", encoding="utf-8") as file:
            for epoch in range(epochs):
                for query, target in examples.epoch(epoch):
                    turns = [
                        *Prompt(query, prover.instruction).messages(),
                        {"role": "assistant", "content": target},
                    ]
                    file.write(json.dumps({"messages": turns}) + "\n")
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}.") from None
    say(f"Wrote {epochs * len(examples):,} examples to {out}.")
