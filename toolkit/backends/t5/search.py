"""Choosing tokens: greedily, by sampling, by beam search, or as given."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from toolkit.backends.decoding import Hypothesis, Ids, Sampler, pad, require_finite, until_end
from toolkit.backends.t5.decoder import Decoder
from toolkit.specs.generation import Generation

_IMPOSSIBLE = -1e9


def follow_best(
    decoder: Decoder, start: int, ends: Ids, steps: int, sampler: Sampler | None
) -> list[list[Hypothesis]]:
    """Greedy decoding, which a sampler's noise turns into sampling."""
    tokens = decoder.prompts.new_full((len(decoder.prompts), decoder.width), start)
    end_ids = tokens.new_tensor(ends)
    written = tokens.new_zeros(*tokens.shape, steps)
    ended = torch.zeros_like(tokens, dtype=torch.bool)
    for step in range(steps):
        logits = decoder.step(tokens)
        if sampler:
            rows = [
                prompt * decoder.width + draw
                for prompt in decoder.prompts.tolist()
                for draw in range(decoder.width)
            ]
            logits = sampler.perturb(logits.flatten(0, 1), rows).view(logits.shape)
        best, tokens = logits.max(-1)
        require_finite(best)
        written[decoder.prompts, :, step] = tokens
        ended |= torch.isin(tokens, end_ids)
        if step + 1 == steps or ended.all():
            break
        staying = decoder.drop(ended.all(1))
        tokens, ended = tokens[staying], ended[staying]
    return [[until_end(ids, ends) for ids in own] for own in written.tolist()]


def beam_search(decoder: Decoder, start: int, ends: Ids, generation: Generation) -> list[list[Hypothesis]]:
    """The beam search of transformers, with its default rule for stopping, applied to each prompt alone."""
    width, steps, penalty = decoder.width, generation.max_new_tokens, generation.length_penalty
    wanted = generation.num_return_sequences
    tokens = decoder.prompts.new_full((len(decoder.prompts), width), start)
    end_ids, parents = tokens.new_tensor(ends), None
    done = torch.zeros_like(decoder.prompts, dtype=torch.bool)
    # `beams` and `sums` have a row for each prompt still in the decoder; the finished ones, for all prompts.
    beams, finished = tokens.new_zeros(2, *tokens.shape, steps)
    sums, finished_scores = torch.full((2, *tokens.shape), _IMPOSSIBLE, device=tokens.device)
    sums[:, 0] = 0
    for length in range(1, steps + 1):
        # So many that `width` can go on, even if every beam's best tokens end it.
        count = max(2, 1 + len(ends)) * width
        sums, parents, tokens = _best_continuations(decoder.step(tokens, parents), sums, count)
        beams = beams.take_along_dim(parents[..., None], 1)
        beams[:, :, length - 1] = tokens
        ending = torch.isin(tokens, end_ids) | (length == steps)

        here = decoder.prompts
        scores = torch.where(ending & ~done[:, None], sums / length**penalty, -torch.inf)[:, :width]
        scores, best = torch.cat([finished_scores[here], scores], 1).topk(width)
        finished[here] = torch.cat([finished[here], beams[:, :width]], 1).take_along_dim(best[..., None], 1)
        finished_scores[here] = scores

        sums, going = sums.masked_fill(ending, _IMPOSSIBLE).topk(width)
        beams = beams.take_along_dim(going[..., None], 1)
        tokens, parents = tokens.gather(1, going), parents.gather(1, going)

        done |= sums[:, 0] / length**penalty <= scores[:, -1]
        # Sums only fall, so past this bound nothing can displace the outputs that are wanted.
        done |= sums[:, 0] / max(length**penalty, steps**penalty) < scores[:, wanted - 1]
        if length == steps or done.all():
            break
        staying = decoder.drop(done)
        tokens, parents, beams, sums, done = (part[staying] for part in (tokens, parents, beams, sums, done))
    return [
        [until_end(ids, ends, score) for ids, score in zip(own, own_scores, strict=True)]
        for own, own_scores in zip(
            finished[:, :wanted].tolist(), finished_scores[:, :wanted].tolist(), strict=True
        )
    ]


def score_choices(decoder: Decoder, start: int, choices: Sequence[Sequence[Ids]]) -> list[list[float]]:
    filled = [ids for own in choices for ids in [*own, *[[]] * (decoder.width - len(own))]]
    targets, real = (
        part.unflatten(0, (-1, decoder.width)) for part in pad(filled, 0, decoder.prompts.device)
    )
    tokens = torch.full_like(targets[..., 0], start)
    sums = torch.zeros_like(tokens, dtype=torch.float32)
    for following, counted in zip(targets.unbind(-1), real.unbind(-1), strict=True):
        chosen = decoder.step(tokens).log_softmax(-1, dtype=torch.float32).gather(-1, following[..., None])
        sums += chosen[..., 0].masked_fill(~counted, 0)
        tokens = following
    require_finite(sums)
    return [row[: len(own)] for row, own in zip(sums.tolist(), choices, strict=True)]


def _best_continuations(logits: Tensor, sums: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The summed log-probabilities, parent beams and tokens of each prompt's `count` best continuations.

    They lie in the `count` blocks of the vocabulary with the highest maxima, and maxima are cheap to find.
    """
    vocabulary = logits.shape[-1]
    size = math.gcd(vocabulary, 128)
    per_beam = vocabulary // size
    blocks = logits.log_softmax(-1, dtype=torch.float32).unflatten(-1, (per_beam, size))
    maxima = blocks.amax(-1)
    require_finite(maxima.amax(-1))
    maxima = (maxima + sums[..., None]).flatten(1)
    chosen = maxima.topk(min(count, maxima.shape[1])).indices
    inside = (
        blocks.flatten(1, 2).take_along_dim(chosen[..., None], 1)
        + sums.gather(1, chosen // per_beam)[..., None]
    )
    best, places = inside.flatten(1).topk(count)
    flat = chosen.gather(1, places // size) * size + places % size
    return best, flat // vocabulary, flat % vocabulary
