"""Loading a model's tokenizer. An adapter's own tokenizer or chat template comes before its base's."""

import json
from typing import Any

from toolkit.backends.checkpoints import adapter_folder, checkpoint_folder, loading
from toolkit.core.errors import InputError
from toolkit.specs.local_models import TransformersModel

_VOCABULARIES = ("tokenizer.json", "vocab.json", "vocab.txt", "*.model", "*.tiktoken", "*.spm")


def has_own_tokenizer(spec: TransformersModel) -> bool:
    if not spec.adapter:
        return False
    folder = adapter_folder(spec, weights=False)
    return any(any(folder.glob(pattern)) for pattern in _VOCABULARIES)


def load_tokenizer(spec: TransformersModel, **options: Any) -> Any:
    from transformers import AutoTokenizer

    if is_own := has_own_tokenizer(spec):
        source, folder = str(spec.adapter), adapter_folder(spec, weights=False)
    else:
        source, folder = spec.weights, checkpoint_folder(spec.weights, spec.revision, weights=False)
    with loading(source):
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=spec.trust_remote_code, **options)
    require_vocabulary(tokenizer, source)
    if not is_own and (template := own_chat_template(spec)):
        tokenizer.chat_template = template
    return tokenizer


def require_vocabulary(tokenizer: Any, source: str) -> None:
    """Without its files, transformers makes a tokenizer that knows little but the special tokens."""
    special = getattr(tokenizer, "all_special_ids", None)
    if special is not None and len(tokenizer) <= len(special) + 1:
        raise InputError(
            f"{source} has no tokenizer files. Save the tokenizer beside the model or, "
            "for an encoder, name one under `tokenizer`."
        )


def own_chat_template(spec: TransformersModel) -> Any:
    """That of an adapter, which may come without the rest of a tokenizer."""
    if not spec.adapter:
        return None
    folder = adapter_folder(spec, weights=False)
    with loading(spec.adapter):
        if (file := folder / "chat_template.jinja").is_file():
            return file.read_text(encoding="utf-8")
        if (file := folder / "tokenizer_config.json").is_file():
            return json.loads(file.read_bytes()).get("chat_template")
    return None
