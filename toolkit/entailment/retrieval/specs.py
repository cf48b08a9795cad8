"""Systems that choose facts from a corpus."""

from collections.abc import Mapping
from typing import ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from toolkit.specs.base import Reference, Strict
from toolkit.specs.encoder import Encoder
from toolkit.specs.model import Model, Referent
from toolkit.specs.recipe import Recipe


class Splitting(Strict):
    """Keep some places for facts that match only a part of the hypothesis."""

    parts: int = Field(default=2, ge=2, le=8)
    by: Literal["words", "meaning"] = "words"
    """`words` makes parts of equal length; `meaning` cuts where the two sides are least alike."""
    facts_per_part: PositiveInt = 5


class Retriever(Model):
    kind: Literal["retriever"]
    method: Literal["dense", "bm25", "ranker"] = "dense"
    """`dense` ranks by cosine. `ranker` learns from proof trees, so it needs `toolkit train`."""
    encoder: Encoder | None = None
    context_encoder: Encoder | None = None
    """Encodes the corpus, if `encoder` is for queries only."""
    facts: int = Field(default=25, ge=1, le=200)
    """How many to retrieve."""
    splitting: Splitting | None = None
    recipes: dict[str, Recipe] = Field(default_factory=dict)
    """How to fine-tune the encoder. With one, the name stands for what `toolkit train` makes."""
    trained: Reference | None = None
    """A folder from `toolkit train --out`, in place of the weights that are kept under this name."""
    trained_on: Reference = "entailmentbank_retrieval"
    """The task whose corpus and trained weights it uses as part of a proof system."""
    training_data: str = ""
    """What the weights were trained on, in words, for the leaderboard."""

    system_class = "toolkit.entailment.retrieval.system:RetrievingSystem"
    trainer = "toolkit.entailment.retrieval.training:train_retriever"
    references: ClassVar[Mapping[str, Referent]] = {
        "trained_on": "tasks",
        "weights": "files",
        "tokenizer": "files",
        "trained": "files",
    }

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        by_meaning = self.splitting and self.splitting.by == "meaning"
        if not self.encoder and (self.method != "bm25" or by_meaning):
            raise ValueError(f"{'splitting by meaning' if by_meaning else self.method} needs an encoder")
        if self.splitting and self.splitting.parts * self.splitting.facts_per_part > self.facts:
            raise ValueError(f"splitting: parts times facts_per_part is more than the {self.facts} facts")
        if (self.method == "ranker" or self.trained) and not self.recipes:
            raise ValueError("a trained retriever needs a recipe")
        if self.recipes and (self.method == "bm25" or self.context_encoder):
            raise ValueError("recipes train one encoder for both queries and facts")
        if self.recipes and self.encoder and not self.encoder.pooling:
            raise ValueError("encoder.pooling must be given to train the encoder")
        return self
