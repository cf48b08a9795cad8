"""What a chat template does, found by trying it: templates share no convention but their output."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from toolkit.core.errors import InputError
from toolkit.core.records import Prompt
from toolkit.core.thinking import MARKS

_PROBE = Prompt(query="A question?", instruction="An instruction.")
_REPLY = "A reply."


class ChatTemplate:
    def __init__(self, tokenizer: Any, arguments: Mapping[str, Any], name: str) -> None:
        self._tokenizer, self._arguments, self._name = tokenizer, arguments, name

    def render(self, prompt: Prompt) -> str:
        """Where there is no system role, the instruction opens the first turn."""
        messages = prompt.messages()
        if prompt.instruction and not self._has_system_role:
            messages = replace(prompt, instruction="").messages()
            messages[0]["content"] = f"{prompt.instruction}\n\n{messages[0]['content']}"
        return self._apply(messages)

    @cached_property
    def open_thinking(self) -> str:
        """The mark with which it begins each reply's thinking, if it does."""
        return next((mark for mark in MARKS if self._asking.rstrip().endswith(mark)), "")

    @cached_property
    def thinks(self) -> bool:
        """Whether a reply may start with thinking."""
        if self._asking.rstrip().endswith(tuple(MARKS.values())):
            return False
        known = f"{self._tokenizer.chat_template} {' '.join(self._tokenizer.get_added_vocab())}"
        return any(mark in known for pair in MARKS.items() for mark in pair) or bool(self.before_answer)

    @cached_property
    def before_answer(self) -> str:
        """What a reply must start with to answer without thinking."""
        unthinking = self._apply([{"role": "user", "content": _PROBE.query}], enable_thinking=False)
        for text in (unthinking, self._answered.partition(_REPLY)[0]):
            added = text[len(self._asking) :] if text.startswith(self._asking) else ""
            if added.rstrip().endswith(tuple(MARKS.values())):
                return added
        return f"{MARKS[self.open_thinking]}\n\n" if self.open_thinking else ""

    @cached_property
    def end_of_turn(self) -> int | None:
        """The token that it writes after a reply. Gemma's and Phi-3's is not the tokenizer's end token."""
        tokenizer, after = self._tokenizer, self._answered.partition(_REPLY)[2]
        added = tokenizer.get_added_vocab()
        for token in tokenizer.encode(after, add_special_tokens=False):
            if text := tokenizer.decode([token]).strip():
                # In gpt-oss, <|end|> also ends the thinking.
                ends_channel = text == "<|end|>" and "<|channel|>" in added
                is_mark = text in added or (text[0], text[-1]) == ("<", ">")
                return token if is_mark and text in after and not ends_channel else None
        return None

    @cached_property
    def _has_system_role(self) -> bool:
        """Some templates refuse it, and some leave it out in silence."""
        try:
            return _PROBE.instruction in self._apply(_PROBE.messages())
        except InputError:
            return False

    @cached_property
    def _asking(self) -> str:
        return self.render(Prompt(_PROBE.query))

    @cached_property
    def _answered(self) -> str:
        turns = Prompt("", demonstrations=((_PROBE.query, _REPLY),)).messages()[:-1]
        return self._apply(turns, add_generation_prompt=False)

    def _apply(self, messages: list[dict[str, str]], **changes: Any) -> str:
        options = {**self._arguments, "tokenize": False, "add_generation_prompt": True, **changes}
        try:
            return self._tokenizer.apply_chat_template(messages, **options)
        except (TemplateError, TypeError, ValueError) as error:
            raise InputError(f"{self._name}: its chat template fails: {error}") from None
