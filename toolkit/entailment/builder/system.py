"""The system: select leaves, search trees, choose the best bet, and write its conclusions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

from toolkit.backends.checkpoints import weights_identity
from toolkit.backends.interface import Completion
from toolkit.core.records import Example, Prediction, Prompt
from toolkit.entailment.builder.decoding import best_tree
from toolkit.entailment.builder.forests import Tree, leaves_of, renumbered, steps_of
from toolkit.entailment.builder.heads import load_heads
from toolkit.entailment.builder.scorer import TrainedScorer
from toolkit.entailment.builder.selector import LeafSelector
from toolkit.entailment.builder.specs import WRITER_ROLE, TreeBuilder, selector_role
from toolkit.entailment.builder.writing import conclusion_prompt, usable_conclusion
from toolkit.entailment.parts import (
    open_text_part,
    require_proofs,
    require_retrievable,
    scorer_and_writer,
    trained_part,
)
from toolkit.entailment.proofs.language import HYPOTHESIS, INVALID_PROOF, Proof, Step
from toolkit.entailment.proofs.trees import open_proof, statement_of
from toolkit.entailment.provers.formats import write_query
from toolkit.entailment.scheduler import Resumable, ask, run_batched
from toolkit.specs.lookup import load_task
from toolkit.specs.task import Task
from toolkit.systems.interface import System


class BuildingSystem(System[TreeBuilder]):
    def __post_init__(self) -> None:
        model = self.model
        require_proofs(self.task, model)
        scorer, writer = scorer_and_writer(model)
        self._scorer = TrainedScorer(scorer, self)
        self._features = self._scorer.features

        self._leaves = model.leaves_on(self.task.name)
        self._selection = None
        if self._leaves != "all":
            self._selection = trained_part(self, self.task, model.name, selector_role(self._leaves))
            self._features.require_base_of(self._selection)
            self.trained.append(self._selection.record)

        teaching = load_task(scorer.trained_on)
        if writer.awaits_training:  # the error then names this system's training, and not the writer's
            trained_part(self, teaching, writer.name, WRITER_ROLE)
        self._writer, self._generation = open_text_part(self, writer, teaching, WRITER_ROLE, model.generation)

    @property
    def block_size(self) -> int:
        return 128

    @property
    def batch_invariant(self) -> bool:
        return self._scorer.batch_invariant

    def identity(self) -> dict[str, Any]:
        return {
            "leaves": self._leaves,
            "retriever": self._selection and self._features.retriever.identity(),
            "selector": self._selection and weights_identity(str(self._selection.folder)),
            "step_scorer": self._scorer.identity(),
            "decoding": self.model.decoding.model_dump(),
            "writer": self._writer.identity(),
            "generation": self._generation.model_dump(mode="json"),
        }

    @classmethod
    def trained_variants(cls, task: Task, model: TreeBuilder, split: str | None) -> list[str]:
        """The selector is stored by where its sentences come from, which is no variant of the task."""
        return []

    def check(self, example: Example) -> None:
        if self._leaves == "retrieved":
            require_retrievable(self.task, example)

    def load(self, examples: Sequence[Example]) -> None:
        if self._leaves != "retrieved":  # a context that is too long is refused before any work
            for example in examples:
                self._features.context(example, self._leaves)
        self._scorer.load()
        self._writer.load()

    def predict(self, examples: Sequence[Example]) -> Iterator[Prediction]:
        contexts = [self._features.context(example, self._leaves) for example in examples]
        hypotheses = [statement_of(example)[0] for example in examples]
        starts = list(map(open_proof, hypotheses, contexts))
        self._features.encode(
            text for start in starts for text in (start.hypothesis, *start.context.values())
        )
        for row, (output, counts) in run_batched([self._prove(start) for start in starts]):
            retrieved = contexts[row] if self._leaves == "retrieved" else None
            prompt = write_query(starts[row], "single_shot")
            yield Prediction(examples[row].index, prompt, output, retrieved, counts)

    def _prove(self, proof: Proof) -> Resumable[tuple[str, Counter[str]]]:
        counts: Counter[str] = Counter()
        if not proof.context:
            return INVALID_PROOF, counts
        sentences, tree = self._choose(proof)
        names = {1 << leaf: name for leaf, name in enumerate(sentences)}
        *inner, (_, last) = steps_of(tree).items()
        for node, below in inner:
            premises = tuple(names[each] for each in below)
            texts = [proof.texts()[name] for name in premises]
            prompt = replace(conclusion_prompt(texts), seed=self.runtime.seed)
            [completion] = yield from ask(self._write, [prompt])
            written = completion.candidates[0]
            counts += Counter(completion.counts)
            if written.capped:
                counts["capped_outputs"] = 1
            names[node] = proof.next_id()
            text = usable_conclusion(written.text, texts, proof.hypothesis)
            proof = proof.extended(Step(premises, names[node], text))
        return str(proof.extended(Step(tuple(names[each] for each in last), HYPOTHESIS))), counts

    def _choose(self, start: Proof) -> tuple[list[str], Tree]:
        """The ids of some sentences, and a tree over their positions."""
        distinct = {text: name for name, text in reversed(list(start.context.items()))}
        if self._selection and len(distinct) > 1:
            pool = self._features.pool(start.hypothesis, list(dict.fromkeys(start.context.values())))
            names, problem = [distinct[text] for text in pool.sentences], pool.problem
            leaf_sets = self._selector.leaf_sets(pool)
        else:
            names = list(distinct.values() if self._selection else start.context)
            problem = self._features.problem(start.hypothesis, [start.context[name] for name in names])
            leaf_sets = {2 ** len(names) - 1: 1.0}

        @cache
        def trees_over(root: int) -> dict[Tree, float]:
            leaves = leaves_of(root)
            trees = self._scorer.trees(problem.among(leaves), self.model.decoding.beam_width)
            return {renumbered(tree, leaves): chance for tree, chance in trees.items()}

        return names, best_tree(leaf_sets, trees_over, self.model.decoding)

    @cached_property
    def _selector(self) -> LeafSelector:
        assert self._selection
        return load_heads(self._selection.folder, LeafSelector.untrained)

    def _write(self, prompts: Sequence[Prompt]) -> list[Completion]:
        return sorted(self._writer.generate(prompts, self._generation), key=lambda each: each.position)
