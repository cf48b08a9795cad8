"""The networks behind the encoders."""

import json
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from toolkit.backends.checkpoints import (
    NO_HUB_KERNELS,
    checkpoint_folder,
    load_network,
    loading,
    resolve_commit,
)
from toolkit.backends.decoding import pad
from toolkit.backends.linear import speed_up_products
from toolkit.backends.tokenizer_files import load_tokenizer, require_vocabulary
from toolkit.core.errors import InputError
from toolkit.specs.encoder import Encoder
from toolkit.specs.local_models import TransformersModel

Vectors = NDArray[np.float32]


class PooledNetwork(torch.nn.Module):
    """A transformers encoder whose token states are pooled into one vector."""

    def __init__(self, spec: Encoder, dtype: torch.dtype = torch.float32) -> None:
        from sentence_transformers.sentence_transformer.modules import Pooling
        from transformers import AutoModel

        super().__init__()
        checkpoint = TransformersModel(weights=spec.weights, revision=spec.revision)
        self._uses_pooler = spec.pooling == "pooler"
        self.model = load_network(AutoModel, checkpoint, needs_pooler=self._uses_pooler, dtype=dtype)
        if self._uses_pooler and not getattr(self.model, "pooler", None):
            raise InputError(f"{spec.weights} has no pooler. Set pooling to mean or first.")
        self._pooling = Pooling(self.model.config.hidden_size, "mean" if spec.pooling == "mean" else "cls")
        self.tokenizer = load_tokenizer(
            TransformersModel(weights=spec.tokenizer) if spec.tokenizer else checkpoint
        )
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
        ids, mask = pad(tokens, self.tokenizer.pad_token_id or 0, self.model.device)
        output = self.model(input_ids=ids, attention_mask=mask)
        if self._uses_pooler:
            return output.pooler_output.float()
        features = {"token_embeddings": output.last_hidden_state.float(), "attention_mask": mask}
        return self._pooling(features)["sentence_embedding"]


def with_own_prompt(spec: Encoder, *names: str) -> Encoder:
    """A sentence-transformers model can ship the prefixes that it was trained with, by name."""
    if spec.prefix or spec.pooling:
        return spec
    path = checkpoint_folder(spec.weights, spec.revision, weights=False) / "config_sentence_transformers.json"
    with loading(spec.weights):
        prompts = json.loads(path.read_bytes()).get("prompts") or {} if path.is_file() else {}
    return spec.model_copy(update={"prefix": next(filter(None, map(prompts.get, names)), "")})


def load_encoder(
    spec: Encoder, device: torch.device, dtype: torch.dtype
) -> Callable[[list[str], int], Vectors]:
    """A function from texts and a batch size to vectors. It puts the prefix before each text."""
    if spec.pooling:
        network = PooledNetwork(spec, dtype).to(device).requires_grad_(False)
        speed_up_products(network)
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
        options = {"dtype": dtype, **NO_HUB_KERNELS}
        model = SentenceTransformer(str(folder), device=str(device), model_kwargs=options)
    require_vocabulary(model.tokenizer, spec.weights)
    speed_up_products(model)
    # As a prompt, the prefix replaces the model's default one, and its pooling can leave it out.
    encode = partial(
        model.encode, prompt=spec.prefix or None, convert_to_tensor=True, show_progress_bar=False
    )
    return lambda texts, batch_size: encode(texts, batch_size=batch_size).float().cpu().numpy()
