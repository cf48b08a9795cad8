"""The lm-eval command, less one call that breaks Flan-T5.

lm-eval 0.4.13 calls `tie_weights()` on the model it has loaded. Under transformers 5 that replaces Flan-T5's
output layer with its embeddings, and the model writes nonsense that never ends.
"""

from typing import Any

from lm_eval.__main__ import cli_evaluate
from transformers import T5ForConditionalGeneration

tie_weights = T5ForConditionalGeneration.tie_weights


def tie_only_while_loading(model: Any, *arguments: Any, **options: Any) -> None:
    if arguments or options:
        tie_weights(model, *arguments, **options)


if __name__ == "__main__":
    T5ForConditionalGeneration.tie_weights = tie_only_while_loading
    cli_evaluate()
