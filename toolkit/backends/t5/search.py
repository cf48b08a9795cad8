"""Choosing tokens: greedily, by sampling, by beam search, or as given."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from toolkit.backends.decoding import Hypothesis, Ids, pad, require_finite, until_end, until_stop, upload
from toolkit.backends.sampling import draw, sample_keys
from toolkit.backends.t5.decoder import Decoder
from toolkit.backends.t5.profiles import DeviceProfile
from toolkit.backends.t5.workspace import Shape
from toolkit.specs.generation import Generation

HasStop = Callable[[Ids], bool]

_IMPOSSIBLE = -1e9


class Search(ABC):
    """The decoding loop. Its state is on the device, with a row for each prompt.

    The rows still in the decoder come first. Some of them may be finished, or only pad the batch: further
    steps do not change their results, so the host need not look after every step.
    """

    def __init__(self, decoder: Decoder, prompts: int, steps: int, settings: str = "") -> None:
        self._decoder, self._prompts, self._steps = decoder, prompts, steps
        self._graph_key: str | None = type(self).__name__ + settings
        """None if a step needs the host, and so cannot be a graph."""
        self._order = list(range(len(decoder)))
        self._state: list[Tensor] = []
        self._done = self._per_prompt((), torch.bool)
        self._done[prompts:].fill_(True)
        self._checksums = self._per_prompt((), torch.float32)
        """They stop being finite if a logit that counted was not."""

    @abstractmethod
    def _choose(self, logits: Tensor) -> None:
        """Update the first `len(logits)` rows of the state, and advance the decoder."""

    def _run(self, profile: DeviceProfile) -> int:
        """Gives the number of steps taken."""
        decoder = self._decoder
        for step in range(1, self._steps + 1):
            visible = profile.visible_steps(step, decoder.steps)
            if self._graph_key is None:
                self._step(visible)
            else:
                decoder.workspace.run((self._graph_key, len(decoder), visible), partial(self._step, visible))
            if step < self._steps and step % profile.steps_per_check == 0:
                done = self._finished(step)
                if all(done):
                    break
                self._drop(done, profile.after_dropping(len(done), done.count(False)), step)
        require_finite(self._checksums)
        return step

    def _step(self, visible_steps: int) -> None:
        self._choose(self._decoder.logits(visible_steps))

    def _finished(self, steps: int) -> list[bool]:
        return self._done[: len(self._decoder)].tolist()

    def _drop(self, done: Sequence[bool], kept: int, steps: int) -> None:
        if kept == len(done):
            return
        rows = sorted(range(len(done)), key=done.__getitem__)
        rows[:kept] = sorted(rows[:kept])
        self._decoder.keep(rows[:kept], steps)
        index = upload(torch.tensor(rows), self._done.device)
        for tensor in self._state:
            tensor[: len(rows)] = tensor.index_select(0, index)
        self._order[: len(rows)] = [self._order[row] for row in rows]

    def _per_prompt(self, shape: Shape, dtype: torch.dtype) -> Tensor:
        self._state.append(self._decoder.workspace.zeros((len(self._decoder), *shape), dtype))
        return self._state[-1]

    def _given(self, values: Tensor) -> Tensor:
        """State that starts from these values on the CPU."""
        tensor = self._per_prompt(values.shape[1:], values.dtype)
        tensor[: len(values)].copy_(values, non_blocking=True)
        return tensor

    def _watch(self, values: Tensor) -> None:
        """Note if any of `values` [prompts, width] is not finite, and finish that prompt."""
        done, checksums = self._done[: len(values)], self._checksums[: len(values)]
        checksums += (values * 0).sum(1).masked_fill_(done, 0)
        done |= checksums.isnan()

    def _read(self, tensor: Tensor) -> list[Any]:
        """The rows of the real prompts, in their first order."""
        by_prompt = dict(zip(self._order, tensor.tolist(), strict=True))
        return [by_prompt[prompt] for prompt in range(self._prompts)]


class TextSearch(Search):
    """A search for outputs, each of which ends at an end token, at a stop string or at the cap."""

    def __init__(
        self, decoder: Decoder, seeds: Sequence[int], generation: Generation, ends: Ids, has_stop: HasStop
    ) -> None:
        super().__init__(decoder, len(seeds), generation.max_new_tokens, repr(generation))
        self._generation, self._ends, self._has_stop = generation, ends, has_stop
        self._end_ids = decoder.workspace.holding(torch.tensor(ends, dtype=torch.long))
        self._written = self._per_prompt((decoder.width, decoder.steps), torch.long)
        self._prepare(seeds)

    @abstractmethod
    def _prepare(self, seeds: Sequence[int]) -> None: ...

    @abstractmethod
    def outputs(self, profile: DeviceProfile) -> list[list[Hypothesis]]: ...

    def _is_end(self, tokens: Tensor) -> Tensor:
        return (tokens[..., None] == self._end_ids).any(-1)

    def _hypothesis(self, ids: Ids, score: float | None = None) -> Hypothesis:
        return until_stop(ids, self._ends, self._has_stop, score)


class TokenByToken(TextSearch):
    """Greedy decoding, or sampling."""

    def _prepare(self, seeds: Sequence[int]) -> None:
        width = self._decoder.width
        self._ended = self._per_prompt((width,), torch.bool)
        self._keys = self._given(sample_keys(seeds, width)) if self._generation.temperature else None

    def outputs(self, profile: DeviceProfile) -> list[list[Hypothesis]]:
        steps = self._run(profile)
        return [[self._hypothesis(ids) for ids in own] for own in self._read(self._written[:, :, :steps])]

    def _choose(self, logits: Tensor) -> None:
        here, position = slice(len(logits)), self._decoder.position
        best, tokens = logits.max(-1)
        self._watch(best)
        if self._keys is not None:
            generation = self._generation
            tokens = draw(logits, self._keys[here], position, generation.temperature, generation.top_p)
        self._written[here].index_copy_(2, position, tokens[..., None])
        self._done[here].logical_or_(self._ended[here].logical_or_(self._is_end(tokens)).all(1))
        self._decoder.advance(tokens)

    def _finished(self, steps: int) -> list[bool]:
        done = super()._finished(steps)
        if not self._generation.stop:
            return done
        return [
            is_done or all(until_end(ids, self._ends).ended or self._has_stop(ids) for ids in own)
            for is_done, own in zip(done, self._written[: len(done), :, :steps].tolist(), strict=True)
        ]


class BeamSearch(TextSearch):
    """The beam search of transformers, with its default rule for stopping, applied to each prompt alone."""

    def _prepare(self, seeds: Sequence[int]) -> None:
        decoder = self._decoder
        self._sums = self._per_prompt((decoder.width,), torch.float32)
        self._sums[:, 1:].fill_(_IMPOSSIBLE)
        self._best = self._per_prompt((decoder.width, decoder.steps), torch.long)
        self._best_scores = self._per_prompt((decoder.width,), torch.float32).fill_(_IMPOSSIBLE)
        divisors = torch.arange(1, self._steps + 1, dtype=torch.float64) ** self._generation.length_penalty
        self._divisors = decoder.workspace.holding(divisors.float())
        """What a sum is divided by to give a score, at each length."""
        if self._generation.stop:  # only the host's tokenizer can tell which beams end
            self._graph_key = None

    def outputs(self, profile: DeviceProfile) -> list[list[Hypothesis]]:
        steps, wanted = self._run(profile), self._generation.num_return_sequences
        found, scores = self._read(self._best[:, :wanted, :steps]), self._read(self._best_scores[:, :wanted])
        return [list(map(self._hypothesis, *own)) for own in zip(found, scores, strict=True)]

    def _choose(self, logits: Tensor) -> None:
        here, width, position = slice(len(logits)), self._decoder.width, self._decoder.position
        done, best, divisor = self._done[here], self._best[here], self._divisors.index_select(0, position)
        # So many that `width` can go on, even if every beam's best tokens end it.
        count = max(2, 1 + len(self._ends)) * width
        sums, parents, tokens = _best_continuations(logits, self._sums[here], count)
        self._watch(sums[:, :1])
        beams = self._written[here].take_along_dim(parents[..., None], 1)
        beams.index_copy_(2, position, tokens[..., None])
        ending = self._is_end(tokens) | (position == self._steps - 1)
        if self._generation.stop:
            written = beams[:, :, : int(position) + 1].tolist()
            ending |= upload(torch.tensor([list(map(self._has_stop, own)) for own in written]), done.device)

        scores = (sums / divisor).masked_fill_(~ending | done[:, None], -torch.inf)[:, :width]
        scores, places = torch.cat([self._best_scores[here], scores], 1).topk(width)
        best.copy_(torch.cat([best, beams[:, :width]], 1).take_along_dim(places[..., None], 1))
        self._best_scores[here] = scores

        sums, going = sums.masked_fill(ending, _IMPOSSIBLE).topk(width)
        self._sums[here] = sums
        self._written[here] = beams.take_along_dim(going[..., None], 1)
        self._decoder.advance(tokens.gather(1, going), parents.gather(1, going))

        done |= sums[:, 0] / divisor <= scores[:, -1]
        # Sums only fall, so past this bound nothing can displace the outputs that are wanted.
        bound = sums[:, 0] / divisor.maximum(self._divisors[-1:])
        done |= bound < scores[:, self._generation.num_return_sequences - 1]


class GivenChoices(Search):
    """Follows each prompt's choices, and sums their log-probabilities."""

    def __init__(self, decoder: Decoder, choices: Sequence[Sequence[Ids]]) -> None:
        filled = [ids for own in choices for ids in [*own, *[[]] * (decoder.width - len(own))]]
        super().__init__(decoder, len(choices), max(map(len, filled)))
        self._counts = [len(own) for own in choices]
        targets, real = pad(filled, 0, torch.device("cpu"))
        targets = functional.pad(targets, (0, decoder.steps - self._steps))
        self._targets = self._given(targets.unflatten(0, (-1, decoder.width)))
        self._lengths = self._given(real.sum(1).view(-1, decoder.width))
        self._sums = self._per_prompt((decoder.width,), torch.float32)

    def scores(self, profile: DeviceProfile) -> list[list[float]]:
        self._run(profile)
        return [row[:count] for row, count in zip(self._read(self._sums), self._counts, strict=True)]

    def _choose(self, logits: Tensor) -> None:
        here, position = slice(len(logits)), self._decoder.position
        tokens = self._targets[here].index_select(2, position)
        chosen = logits.log_softmax(-1, dtype=torch.float32).gather(-1, tokens)[..., 0]
        self._watch(self._sums[here].add_(chosen.masked_fill_(self._lengths[here] <= position, 0)))
        self._decoder.advance(tokens[..., 0])
        self._done[here].logical_or_((self._lengths[here] <= position).all(1))


def _best_continuations(logits: Tensor, sums: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The summed log-probabilities, parent beams and tokens of each prompt's `count` best continuations.

    They lie in the `count` blocks of the vocabulary with the highest maxima, and maxima are cheap to find.
    """
    vocabulary = logits.shape[-1]
    size = math.gcd(vocabulary, 128)
    per_beam = vocabulary // size
    blocks = logits.log_softmax(-1, dtype=torch.float32).unflatten(-1, (per_beam, size))
    maxima = (blocks.amax(-1) + sums[..., None]).flatten(1)
    chosen = maxima.topk(min(count, maxima.shape[1])).indices
    inside = (
        blocks.flatten(1, 2).take_along_dim(chosen[..., None], 1)
        + sums.gather(1, chosen // per_beam)[..., None]
    )
    best, places = inside.flatten(1).topk(count)
    flat = chosen.gather(1, places // size) * size + places % size
    return best, flat // vocabulary, flat % vocabulary
