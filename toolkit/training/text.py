"""Fine-tuning a text model, seq2seq or causal, to answer prompts with targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.nn.functional import cross_entropy

from toolkit.backends.adapters import replaces_weights
from toolkit.backends.checkpoints import quiet_libraries
from toolkit.backends.decoding import pad
from toolkit.backends.opening import open_backend
from toolkit.backends.tokenizer_files import has_own_tokenizer, own_chat_template
from toolkit.backends.tokens import Tokens, load_tokens
from toolkit.core.records import Example, Prompt
from toolkit.data.examples import training_examples
from toolkit.prompting.prompts import PromptBuilder
from toolkit.specs.local_models import TransformersModel
from toolkit.training.job import Fit, Job
from toolkit.training.loop import Objective, fit
from toolkit.training.store import Trained, base_revision, named_trained
from toolkit.training.tuning import load_trainable_network, refuse_untrainable

Pair = tuple[Prompt, str]

_IGNORED = -100
_LORA_RATE, _FULL_RATE = 1e-3, 1e-4


@dataclass(frozen=True, slots=True)
class Encoded:
    prompt: list[int]
    target: list[int]

    def __len__(self) -> int:
        return len(self.prompt) + len(self.target)


def fine_tune(
    job: Job, draw: Callable[[int], Sequence[Pair]], held_out: Sequence[Pair] | Callable[[], Sequence[Pair]]
) -> Trained:
    """Train the job's model on the pairs that `draw` gives for each epoch, and keep it in the store.

    `held_out` may be a function, if making the pairs is work that a finished training should be spared.
    """
    model = job.model
    assert isinstance(model, TransformersModel)
    refuse_untrainable(model, job)

    def work(folder: Path) -> Fit:
        tokens = load_tokens(model)
        objective = text_objective(job, tokens, draw, held_out() if callable(held_out) else held_out)
        network = load_trainable_network(model, job)
        result = fit(network, objective, job)
        with quiet_libraries():
            if model.uses_lora:
                has_embeddings = bool(model.adapter) and replaces_weights(model)
                network.save_pretrained(folder, save_embedding_layers=has_embeddings)
                (folder / "README.md").unlink()  # an empty form of a model card
            else:
                network.save_pretrained(folder)
            if not model.uses_lora or has_own_tokenizer(model) or own_chat_template(model):
                tokens.tokenizer.save_pretrained(folder)
        return result

    start = named_trained(model, job.fold)
    return job.produce(
        work,
        base=model.weights,
        revision=base_revision(model),
        precision=model.quantization,
        parent=start.record if start else None,
    )


def text_objective(
    job: Job, tokens: Tokens, draw: Callable[[int], Sequence[Pair]], held_out: Sequence[Pair]
) -> Objective[Encoded]:
    assert isinstance(job.model, TransformersModel)
    encoded = lru_cache(maxsize=1)(partial(encode, tokens))  # Most trainings draw the same pairs again.
    return Objective(
        draw=lambda epoch: encoded(tuple(draw(epoch))),
        loss=_loss,
        learning_rate=_LORA_RATE if job.model.uses_lora else _FULL_RATE,
        length=len,
        weight=lambda row: len(row.target),
        held_out=encode(tokens, held_out),
        score=_share_exact if job.recipe.select == "exact" else None,
    )


def encode(tokens: Tokens, pairs: Sequence[Pair]) -> list[Encoded]:
    prompts = [tokens.render(prompt) for prompt, _ in pairs]
    tokens.refuse_unreadable(prompts)
    targets = tokens.encode_answers([tokens.before_answer + target for _, target in pairs])
    return list(map(Encoded, tokens.encode(prompts), targets))


def _loss(network: Any, rows: Sequence[Encoded]) -> Tensor:
    logits, labels = _predict(network, rows)
    return cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), ignore_index=_IGNORED)


def _share_exact(network: Any, rows: Sequence[Encoded]) -> float:
    """Without decoding: greedy search writes a target just when each of its tokens is the likeliest."""
    logits, labels = _predict(network, rows)
    return ((logits.argmax(-1) == labels) | (labels == _IGNORED)).all(-1).float().mean().item()


def _predict(network: Any, rows: Sequence[Encoded]) -> tuple[Tensor, Tensor]:
    """The logits for each token of the targets, and those tokens."""
    device = network.device
    if network.config.is_encoder_decoder:
        inputs, mask = pad([row.prompt for row in rows], 0, device)
        labels, _ = pad([row.target for row in rows], _IGNORED, device)
        start = network.generation_config.decoder_start_token_id
        written, _ = pad([[start, *row.target[:-1]] for row in rows], 0, device)
        outputs = network(input_ids=inputs, attention_mask=mask, decoder_input_ids=written, use_cache=False)
        return outputs.logits, labels
    # Padding on the right needs no mask: no token of a causal model sees what follows it.
    inputs, _ = pad([row.prompt + row.target[:-1] for row in rows], 0, device)
    shortest = min(len(row.prompt) for row in rows)
    labels, _ = pad(
        [[_IGNORED] * (len(row.prompt) - shortest) + row.target for row in rows], _IGNORED, device
    )
    kept = labels.shape[1]
    return network(input_ids=inputs, logits_to_keep=kept, use_cache=False).logits[:, -kept:], labels


def train_on_prompts(job: Job) -> list[Trained]:
    """With the prompts that `eval` would render."""
    model = job.model
    assert isinstance(model, TransformersModel)
    # `--limit` shortens the training, but demonstrations come from all rows, as they do in `eval`.
    pool = cache(lambda: training_examples(job.task, job.split, data_dir=job.runtime.data_dir, fold=job.fold))
    builder = PromptBuilder(job.task, pool, job.runtime)

    def pairs(examples: list[Example]) -> list[Pair]:
        fitted = builder.build(examples, open_backend(model, job.runtime))
        if cut := sum(each.cut for each in fitted):
            job.say(f"{cut:,} of {len(fitted):,} prompts were shortened to fit.")
        return [(each.prompt, builder.target(row)) for each, row in zip(fitted, examples, strict=True)]

    training_pairs = cache(lambda: pairs(job.examples))
    return [fine_tune(job, lambda epoch: training_pairs(), lambda: pairs(job.held_out))]
