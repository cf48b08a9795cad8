"""What the logs of other evaluation harnesses have in common."""

from collections.abc import Sequence

from toolkit.core.errors import InputError
from toolkit.core.records import Example
from toolkit.data.tables import DataTable
from toolkit.data.values import comparable

OUTPUT, PROMPT, TARGET = "log_output", "log_prompt", "log_target"
"""The columns of a log's table, named apart from any of the data's."""
_PROBES = 20


def refuse_other_prompts(aligned: DataTable, examples: Sequence[Example]) -> None:
    """A harness may have shuffled or filtered the rows before it numbered them."""
    prompts = [comparable(prompt) for prompt in aligned.column(PROMPT)]
    in_place, moved = 0, []
    for at in range(0, len(examples), -(-len(examples) // _PROBES)):
        texts = [value for value in examples[at].fields.values() if isinstance(value, str)]
        # The longest that any prompt shows is the likeliest to tell the row from others.
        for text in sorted(map(comparable, texts), key=len, reverse=True)[:2]:
            if showing := [position for position, prompt in enumerate(prompts) if text in prompt]:
                if at in showing:
                    in_place += 1
                else:
                    moved.append((showing[0], examples[at].index))
                break
    # A single text may be cut from its own prompt, and be a demonstration in another.
    if 4 * len(moved) > in_place:
        position, index = moved[0]
        raise InputError(
            f"{aligned.place(position)}: its prompt is that of row {index}, not row "
            f"{examples[position].index} (from 0). Run the evaluation in the data's order."
        )
