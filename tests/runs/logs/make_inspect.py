"""Has Inspect write the logs in this folder, on our sample rows: python make_inspect.py

It needs only inspect-ai, which can stand in an environment of its own.
"""

import json
import os
import shutil
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from inspect_ai import Task, eval
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import choice, match
from inspect_ai.solver import generate, multiple_choice

HERE = Path(__file__).resolve().parent
SAMPLES = HERE.parents[2] / "tasks" / "samples"


def rows(name):
    return [json.loads(line) for line in (SAMPLES / f"{name}.jsonl").read_text().splitlines()]


def numhg():
    return MemoryDataset([Sample(row["news"], target=row["ans"]) for row in rows("numhg_reasoning")])


def write(name, task, **options):
    """The model has the first row right once, and the second always."""
    asked = Counter()

    def reply(messages, *_):
        asked[text := messages[-1].text] += 1
        content = "7" if "puppies" in text else "46" if "cargo" in text and asked[text] == 1 else "Maybe"
        output = ModelOutput.from_content("mockllm", "ANSWER: B" if "ANSWER" in text else content)
        output.usage = ModelUsage()
        return output

    model = get_model("mockllm/model", custom_outputs=reply)
    log_format = Path(name).suffix[1:]
    (log,) = eval(
        task, model, log_format=log_format, log_dir="logs", display="none", max_samples=1, **options
    )
    shutil.copy(log.location, HERE / name)


with TemporaryDirectory() as folder:
    os.chdir(folder)
    write("plain.eval", Task(numhg(), solver=generate(), scorer=match()))
    write("epochs.eval", Task(numhg(), solver=generate(), scorer=match()), epochs=2)
    shuffled = numhg()
    shuffled.shuffle(seed=1)
    write("shuffled.eval", Task(shuffled, solver=generate(), scorer=match()))
    nquad = MemoryDataset(
        [
            Sample(row["question_stem"], row["answer_options"], "ABCD"[row["ans"]], id=f"q-{9 - at}")
            for at, row in enumerate(rows("nquad"))
        ]
    )
    nquad.shuffle_choices(seed=3)
    write("choices.json", Task(nquad, solver=multiple_choice(), scorer=choice()))
