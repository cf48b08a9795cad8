"""The networks behind the encoders."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from toolkit.backends.checkpoints import loading, resolve_commit
from toolkit.core.errors import InputError
from toolkit.specs.retrievers import Encoder

Vectors = NDArray[np.float32]

_INPUTS = ("input_ids", "attention_mask")


class PooledNetwork(torch.nn.Module):
    """A transformers encoder whose token states are pooled into one vector."""

    def __init__(self, spec: Encoder, dtype: torch.dtype = torch.float32) -> None:
        from transformers import AutoModel, AutoTokenizer

        super().__init__()
        self._pooling = spec.pooling
        commit = resolve_commit(spec.weights, spec.revision)
        with loading(spec.weights):
            self.model, report = AutoModel.from_pretrained(
                spec.weights, revision=commit, dtype=dtype, output_loading_info=True, trust_remote_code=False
            )
            self.tokenizer = AutoTokenizer.from_pretrained(
                spec.tokenizer or spec.weights,
                revision=None if spec.tokenizer else commit,
                trust_remote_code=False,
            )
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


def load_network(
    spec: Encoder, device: torch.device, dtype: torch.dtype
) -> Callable[[list[str], int], Vectors]:
    """A function from texts and a batch size to vectors."""
    if spec.pooling:
        network = PooledNetwork(spec, dtype).to(device).eval().requires_grad_(False)
        return lambda texts, batch_size: network(texts, batch_size).cpu().numpy()

    from sentence_transformers import SentenceTransformer

    commit = resolve_commit(spec.weights, spec.revision)
    with loading(spec.weights):
        model = SentenceTransformer(
            spec.weights, revision=commit, device=str(device), model_kwargs={"dtype": dtype}
        )
    return lambda texts, batch_size: (
        model.encode(texts, batch_size=batch_size, convert_to_tensor=True, show_progress_bar=False)
        .float()
        .cpu()
        .numpy()
    )
