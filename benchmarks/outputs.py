"""The toolkit's best output for each prompt, in the prompts' order."""

from collections.abc import Iterable, Sequence

from toolkit.backends.batching import in_batches
from toolkit.backends.decoding import Hypothesis, Ids, Runner
from toolkit.backends.interface import Completion
from toolkit.specs.generation import Generation


def best_texts(completions: Iterable[Completion]) -> list[str]:
    return [each.candidates[0].text for each in sorted(completions, key=lambda each: each.position)]


def best_hypotheses(
    runner: Runner, inputs: Sequence[Ids], generation: Generation, batch_size: int | None = None
) -> list[Hypothesis]:
    """In the runner's own batches, unless a size is given."""
    width, steps = generation.num_beams, generation.max_new_tokens
    runner.expect(inputs)
    results = in_batches(
        [len(ids) for ids in inputs],
        lambda length: batch_size or runner.batch_size(length, width, steps),
        lambda rows: runner.as_finished([inputs[row] for row in rows], rows, generation),
    )
    best = {row: found[0] for row, found, _ in results}
    return [best[row] for row in range(len(inputs))]
