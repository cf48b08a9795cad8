"""Taking out what must not be published: prompts, addresses, keys and local paths."""

import re
import shlex
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

HIDDEN = "..."
_PRIVATE_KEY = re.compile(
    r"(^|[._])(server|url|request|key|env|data|prompt|template|instruction|prefix|demonstrations)(\.|$)"
)
_HARMLESS_SETTING = re.compile(
    r"[^=]*=(true|false|null|\d{1,6}(\.\d+)?)|[\w.]*demonstrations\.(encoder|select|by)=[^{]*"
    r"|[\w.]*\.row_weight=(?s:.*)"  # A template but no prompt, and a training cannot be repeated without it.
)
_URL = re.compile(r"\b[a-z][a-z0-9+]{0,20}://\S+")
_PATH = re.compile(r"(?<![\w./~-])(~?|\.\.?|[A-Za-z]:)[/\\][\w.][^\s'\",;]*")
_WHOLE_PATH = re.compile(r"(~?|\.\.?|[A-Za-z]:)[/\\].+")
_LOCAL_OPTIONS = ("--data-dir", "--ray-address")
_FILE_OPTIONS = ("--predictions", "--task", "--model", "--metric", "--out")


def public_command(command: str) -> str:
    """The command without its folders, with files by their bare names, and with private settings hidden."""
    words = shlex.split(command)
    # A later command can name the folder that a training wrote.
    dropped = _LOCAL_OPTIONS if words[1:2] == ["train"] else (*_LOCAL_OPTIONS, "--out")
    kept = []
    for previous, word in zip(["", *words], words, strict=False):
        if word in dropped or previous in dropped:
            continue
        if previous == "--set":
            key, _, value = word.partition("=")
            is_private = (_PRIVATE_KEY.search(key) or "{" in value) and not _HARMLESS_SETTING.fullmatch(word)
            kept.append(f"{key}={HIDDEN if is_private else public(value)}")
        elif previous in _FILE_OPTIONS and not word.startswith(("hf:", "openai:")):
            kept.append(_bare_name(word))
        else:
            kept.append(public(word))
    return shlex.join(kept)


def public(value: Any) -> Any:
    """A text, or nested ones, without private keys and addresses, and with paths as bare names."""
    if isinstance(value, Mapping):
        return {key: public(inner) for key, inner in value.items() if not _PRIVATE_KEY.search(key)}
    if isinstance(value, list | tuple):
        return [public(inner) for inner in value]
    if not isinstance(value, str):
        return value
    if _WHOLE_PATH.fullmatch(value):  # It may hold spaces.
        return _bare_name(value)
    return _PATH.sub(lambda path: _bare_name(path[0]), _URL.sub(HIDDEN, value))


def _bare_name(path: str) -> str:
    return PureWindowsPath(path).name  # which knows both separators
