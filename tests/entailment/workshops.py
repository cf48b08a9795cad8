"""A workshop: a folder with tiny parts in models/, and a home/ where they are trained."""

import pytest

import toolkit

TASK1, TASK2, TASK3 = (f"entailmentbank_task{number}" for number in (1, 2, 3))
METRICS = ["--metric", "leaves", "--metric", "steps", "--metric", "validity"]


def save_t5(folder, **sizes):
    import torch
    import transformers as hf

    torch.manual_seed(0)
    config = hf.T5Config(num_layers=1, decoder_start_token_id=0, **sizes)
    hf.T5ForConditionalGeneration(config).save_pretrained(folder)
    hf.AutoTokenizer.from_pretrained("google/flan-t5-small").save_pretrained(folder)


def write_models(folder, models):
    (folder / "models").mkdir()
    for name, text in models.items():
        (folder / f"models/{name}.yaml").write_text(text)


def train_in(folder, system, *tasks):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("TOOLKIT_HOME", str(folder / "home"))
        patch.setenv("TOOLKIT_CACHE", str(folder.parent / "cache"))
        for task in tasks:
            toolkit.train(task, system, split="sample", dtype="float32")
