"""From prompts to token ids, and from token ids to text. Training and evaluation share it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from toolkit.backends.chat import ChatTemplate
from toolkit.backends.interface import Traits
from toolkit.backends.tokenizer_files import load_tokenizer
from toolkit.backends.weights import load_config
from toolkit.core.errors import InputError
from toolkit.core.records import Prompt
from toolkit.core.thinking import MARKS
from toolkit.specs.local_models import TransformersModel

_MOST_UNREADABLE = 0.2
"""The share of a run's letters that a tokenizer may lose."""
_DEFAULT_CONTEXT = 4096
"""For models without a limit of their own, such as T5, whose memory grows with the square of the length."""


class Tokens:
    """A model's tokenizer, and the shape of the prompts that the model reads."""

    def __init__(
        self,
        tokenizer: Any,
        config: Any,
        *,
        name: str,
        chat: bool | None = None,
        arguments: Mapping[str, Any] | None = None,
    ) -> None:
        has_template = bool(getattr(tokenizer, "chat_template", None))
        if chat and not has_template:
            raise InputError(f"{name}: `chat` is set, but its tokenizer has no chat template.")
        self.tokenizer = tokenizer
        self.name = name
        self.chat = has_template if chat is None else chat
        if arguments and not self.chat:
            raise InputError(f"{name}: `template_arguments` are set, but no chat template is applied.")
        self._template = ChatTemplate(tokenizer, arguments or {}, name) if self.chat else None
        self.causal = not config.is_encoder_decoder
        self.context: int | None = getattr(config.get_text_config(), "max_position_embeddings", None)
        # Byte-level tokenizers lose nothing, and name their end token as the unknown one.
        lossless = tokenizer.unk_token_id in (tokenizer.eos_token_id, tokenizer.bos_token_id)
        self._unknown: int | None = None if lossless else tokenizer.unk_token_id

    def traits(self) -> Traits | None:
        if not self.causal:
            return None
        if not self._template:
            return Traits("base", self.context)
        return Traits("thinking" if self._template.thinks else "chat", self.context)

    @cached_property
    def ends(self) -> list[int]:
        """The tokens that end an output. The first is the one that ends a reply."""
        ends = [self._template and self._template.end_of_turn, self.tokenizer.eos_token_id]
        return [token for token in dict.fromkeys(ends) if isinstance(token, int)]

    @property
    def open_thinking(self) -> str:
        return self._template.open_thinking if self._template else ""

    @property
    def before_answer(self) -> str:
        return self._template.before_answer if self._template else ""

    def input_limit(self, max_new_tokens: int, wanted: int | None = None) -> int:
        """The most tokens in a prompt: `wanted`, if the architecture allows that many."""
        if self.context is None:
            return wanted or _DEFAULT_CONTEXT
        if max_new_tokens >= self.context:
            raise InputError(
                f"max_new_tokens is {max_new_tokens}, but {self.name} has {self.context} positions."
            )
        room = self.context - max_new_tokens if self.causal else self.context
        return min(room, wanted or room)

    def render(self, prompt: Prompt) -> str:
        """Exactly what the model reads, with the chat template if there is one."""
        return self._template.render(prompt) if self._template else prompt.text()

    def encode(self, rendered: Sequence[str]) -> list[list[int]]:
        """Never truncated. A chat template has already written the special tokens."""
        return self._ids(rendered, special=not self.chat)

    def encode_answers(self, answers: Sequence[str], *, end: bool = True) -> list[list[int]]:
        """What the model would write after a prompt to give each answer, with the end token if `end`."""
        lead = " " if self.causal and not self.chat and not self._adds_space() else ""
        closing = self.ends[:1] if end else []
        return [ids + closing for ids in self._ids([lead + answer for answer in answers], special=False)]

    def encode_endings(self, answer: str) -> list[list[int]]:
        """Each way to write an answer and end it. Without its end, 1 would always be likelier than 10."""
        [reply] = self.encode_answers([answer])
        if self.chat or not self.causal:
            return [reply]
        bare, *lines = self.encode_answers([answer, f"{answer}\n", f"{answer}\n\n"], end=False)
        # Some tokenizers drop a line break, and in some an empty line only goes on from one.
        lines = [ids for ids in lines if ids != bare and self._unknown not in ids[len(bare) :]]
        if len(lines) == 2 and lines[1][: len(lines[0])] == lines[0]:
            lines.pop()
        return [reply, *lines] if self.ends or not lines else lines

    def decode(self, ids: Sequence[int]) -> str:
        """Without special tokens, but with all marks of thinking: also one that the template wrote."""
        if self._hidden is None:
            return self.open_thinking + self.tokenizer.decode(ids, skip_special_tokens=True)
        return self.open_thinking + self.tokenizer.decode([each for each in ids if each not in self._hidden])

    def count_unknown(self, ids: Sequence[int]) -> int:
        return 0 if self._unknown is None else ids.count(self._unknown)

    def refuse_unreadable(self, texts: Sequence[str]) -> None:
        """Letters are counted, not tokens: one unknown token can swallow a whole sentence."""
        if self._unknown is None:
            return
        counts = Counter("".join(texts))
        letters = [character for character, _ in counts.most_common() if character.isalpha()]
        encoded = zip(letters, self._ids(letters, special=False), strict=True)
        lost = [letter for letter, ids in encoded if self._unknown in ids]
        share = sum(counts[letter] for letter in lost) / max(1, sum(counts[letter] for letter in letters))
        if share > _MOST_UNREADABLE:
            raise InputError(
                f"{self.name} cannot read this task's language: its tokenizer turns {share:.0%} of the "
                f"letters (such as {' '.join(lost[:5])}) into unknown tokens. Use a multilingual model: mT5."
            )

    @cached_property
    def _hidden(self) -> set[int] | None:
        """The special tokens that an output leaves out, or None for all of them."""
        added = self.tokenizer.added_tokens_decoder
        special = {token for token in added if added[token].special}
        marks = " ".join([*MARKS, *MARKS.values()])
        shown = {token for token in special if added[token].content in marks}
        return special - shown if shown else None

    def _adds_space(self) -> bool:
        """SentencePiece tokenizers start every text with a space of their own."""
        alone, spaced = self._ids(["a", "a a"], special=False)
        return spaced == alone * 2

    def _ids(self, texts: Sequence[str], *, special: bool) -> list[list[int]]:
        if not texts:
            return []
        encoded = self.tokenizer(
            list(texts), add_special_tokens=special, return_attention_mask=False, verbose=False
        )
        return encoded["input_ids"]


def load_tokens(spec: TransformersModel) -> Tokens:
    config = load_config(spec)
    tokenizer = load_tokenizer(spec, config=config)
    return Tokens(
        tokenizer, config, name=spec.name or spec.weights, chat=spec.chat, arguments=spec.template_arguments
    )
