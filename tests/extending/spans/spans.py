import re
from collections import Counter

from toolkit.answers.interface import AnswerType
from toolkit.backends.interface import Backend, Candidate, Completion
from toolkit.core.records import Prediction
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.interface import Scorer
from toolkit.specs.model import Model, TextModel
from toolkit.systems.interface import System


def spans_in(text):
    return sorted({span.strip().lower() for span in text.split(";")} - {""})


class SpansAnswer(AnswerType):
    """A set of spans, with semicolons between them."""

    def find(self, example, text):
        return "; ".join(spans_in(self.after_marker(text))) or None

    def is_right(self, answer, gold):
        return spans_in(answer) == spans_in(gold)


def token_f1(answer, gold):
    found, wanted = (Counter(" ".join(spans_in(text)).split()) for text in (answer, gold))
    return 2 * (found & wanted).total() / (found.total() + wanted.total() or 1)


class TokenF1(Scorer):
    answer_types = ("spans",)
    is_bounded = True  # Each row earns 0 to 1 by itself, so `check` can stop early.

    def keys(self):
        return ("token_f1",)

    def measure(self, inputs):
        return {"token_f1": Statistic.mean(list(map(token_f1, inputs.texts(), inputs.golds())))}


class Capitals(TextModel):
    """Answers with the prompt's runs of capitalised words."""

    most: int = 10

    backend_factory = "spans:CapitalsBackend"


class CapitalsBackend(Backend):
    def __init__(self, model, runtime):
        self.most = model.most

    def identity(self):
        return {"most": self.most}

    def generate(self, prompts, generation):
        for position, prompt in enumerate(prompts):
            found = re.findall(r"[A-Z]\w+(?: [A-Z]\w+)*", prompt.query)[: self.most]
            yield Completion(position, prompt.query, [Candidate("; ".join(found))])


class Gazetteer(Model):
    """Looks for known names in a row's text, with no prompt."""

    names: list[str]

    system_class = "spans:GazetteerSystem"


class GazetteerSystem(System):
    def predict(self, examples):
        for example in examples:
            text = example.fields["text"]
            found = [name for name in self.model.names if name in text]
            yield Prediction(example.index, text, "; ".join(found))
