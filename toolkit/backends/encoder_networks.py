"""The networks behind the encoders."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from toolkit.backends.checkpoints import checkpoint_folder, loading, resolve_commit
from toolkit.core.errors import InputError
from toolkit.specs.encoder import Encoder

Vectors = NDArray[np.float32]

_INPUTS = ("input_ids", "attention_mask")


def _require_vocabulary(tokenizer: Any, spec: Encoder) -> None:
    """Without its files, transformers makes a tokenizer to which every word is unknown."""
    special = getattr(tokenizer, "all_special_tokens", None)
    if special and len(tokenizer) <= len(special):
        raise InputError(f"{spec.tokenizer or spec.weights} has no tokenizer. Name one under `tokenizer`.")


class PooledNetwork(torch.nn.Module):
    """A transformers encoder whose token states are pooled into one vector."""

    def __init__(self, spec: Encoder, dtype: torch.dtype = torch.float32) -> None:
        from transformers import AutoModel, AutoTokenizer

        super().__init__()
        self._pooling = spec.pooling
        folder = checkpoint_folder(spec.weights, spec.revision, weights=True)
        tokenizer = checkpoint_folder(spec.tokenizer, None, weights=False) if spec.tokenizer else folder
        with loading(spec.weights):
            self.model, report = AutoModel.from_pretrained(
                folder, dtype=dtype, output_loading_info=True, trust_remote_code=False
            )
            self.tokenizer = AutoTokenizer.from_pretrained(tokenizer, trust_remote_code=False)
        _require_vocabulary(self.tokenizer, spec)
        # transformers fills missing tensors with random numbers. Only an unused pooler may be absent.
        uses_pooler = spec.pooling == "pooler"
        if absent := sorted(key for key in report["missing_keys"] if uses_pooler or "pooler" not in key):
            raise InputError(f"{spec.weights} lacks {absent[0]}, which pooling '{spec.pooling}' needs.")
        if uses_pooler and not getattr(self.model, "pooler", None):
            raise InputError(f"{spec.weights} has no pooler. Set pooling to mean or first.")
        # RoBERTa spends two positions on padding.
        positions = getattr(self.model.config, "max_position_embeddings", 514) - 2
        self._max_tokens = min(self.tokenizer.model_max_length, positions)

    def forward(self, texts: Sequence[str], batch_size: int) -> torch.Tensor:
        """Texts of like length share a batch, so that little is spent on padding."""
        tokens = self.tokenizer(list(texts), truncation=True, max_length=self._max_tokens)["input_ids"]
        order = torch.tensor([len(row) for row in tokens]).argsort(stable=True)
        pooled = [self._pool([tokens[row] for row in rows.tolist()]) for rows in order.split(batch_size)]
        return torch.cat(pooled)[order.argsort()]

    def _pool(self, tokens: list[list[int]]) -> torch.Tensor:
        padded = self.tokenizer.pad({"input_ids": tokens}, padding_side="right", verbose=False)
        ids, mask = (torch.tensor(padded[key], device=self.model.device) for key in _INPUTS)
        output = self.model(input_ids=ids, attention_mask=mask)
        if self._pooling == "pooler":
            return output.pooler_output.float()
        states = output.last_hidden_state.float()
        if self._pooling == "first":
            return states[:, 0]
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def with_own_prompt(spec: Encoder, *names: str) -> Encoder:
    """A sentence-transformers model can ship the prefixes that it was trained with, by name."""
    if spec.prefix or spec.pooling:
        return spec
    path = checkpoint_folder(spec.weights, spec.revision, weights=False) / "config_sentence_transformers.json"
    with loading(spec.weights):
        prompts = json.loads(path.read_bytes()).get("prompts") or {} if path.is_file() else {}
    return spec.model_copy(update={"prefix": next(filter(None, map(prompts.get, names)), "")})


def load_network(
    spec: Encoder, device: torch.device, dtype: torch.dtype
) -> Callable[[list[str], int], Vectors]:
    """A function from texts and a batch size to vectors. It puts the prefix before each text."""
    if spec.pooling:
        network = PooledNetwork(spec, dtype).to(device).eval().requires_grad_(False)
        return lambda texts, batch_size: (
            network([spec.prefix + text for text in texts], batch_size).cpu().numpy()
        )

    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars
    from sentence_transformers import SentenceTransformer

    folder = checkpoint_folder(spec.weights, spec.revision, weights=True)
    with loading(spec.weights):
        if commit := resolve_commit(spec.weights, spec.revision):
            # The pooling and any further layers lie in numbered subfolders.
            with disable_progress_bars():
                snapshot_download(spec.weights, revision=commit, allow_patterns="[0-9]_*/*")
        model = SentenceTransformer(str(folder), device=str(device), model_kwargs={"dtype": dtype})
    _require_vocabulary(model.tokenizer, spec)
    # As a prompt, the prefix replaces the model's default one, and its pooling can leave it out.
    encode = partial(
        model.encode, prompt=spec.prefix or None, convert_to_tensor=True, show_progress_bar=False
    )
    return lambda texts, batch_size: encode(texts, batch_size=batch_size).float().cpu().numpy()
