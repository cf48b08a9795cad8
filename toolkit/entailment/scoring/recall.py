"""How many of a proof's gold leaves a retriever found."""

from itertools import islice

from pydantic import PositiveInt

from toolkit.entailment.facts import retrieved_facts
from toolkit.entailment.retrieval.words import normalise_fact
from toolkit.entailment.scoring.metrics import contexts
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.interface import Inputs, MetricUnavailableError, Scorer


class Recall(Scorer):
    answer_types = ("facts", "proof")
    is_bounded = True

    k: PositiveInt = 25

    def keys(self) -> tuple[str, ...]:
        return (f"recall_at_{self.k}",)

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        has_gold_context = inputs.has_field("gold_context")
        if inputs.task.answer.type == "facts":
            retrieved = [retrieved_facts(prediction) for prediction in inputs.predictions]
        elif has_gold_context:
            retrieved = [list(context.values()) for context in contexts(inputs)]
        else:
            raise MetricUnavailableError(f"Task '{inputs.task.name}' retrieves nothing.")
        golds = inputs.column("gold_context" if has_gold_context else "context")
        if too_many := sum(len(facts) > self.k for facts in retrieved):
            inputs.notes.append(
                f"Rows with over {self.k} facts, of which only the first count: {too_many:,}."
            )
        recalls = [
            len({*map(normalise_fact, islice(facts, self.k))} & {*map(normalise_fact, gold.values())})
            / max(len(gold), 1)
            for facts, gold in zip(retrieved, golds, strict=True)
        ]
        return {self.keys()[0]: Statistic.mean(recalls, [bool(gold) for gold in golds])}
