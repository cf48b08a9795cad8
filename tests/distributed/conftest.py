import json
import secrets
from pathlib import Path

import pytest

_TOKEN = secrets.token_hex(32)
_THINGS = ["apples", "boats", "chairs", "doors", "eggs", "forks", "goats", "hats"]
_TASK = """
data:
  splits: {train: train.jsonl, test: test.jsonl}
prompt:
  template: "{{ text }} How many?"
  demonstrations: {k: 1, select: random}
answer: {gold: "{{ count }}", type: numeral}
generation: {max_new_tokens: 4}
"""


@pytest.fixture(autouse=True)
def _ray_on_loopback(monkeypatch):
    """Ray reads these once in a process, so they must hold for whichever test comes first."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_AUTH_TOKEN", _TOKEN)


@pytest.fixture
def own_files(_own_folders):
    """A user's folder: a task with demonstrations, and flan-t5-small with an adapter."""
    import peft
    import torch
    from transformers import AutoModelForSeq2SeqLM

    folder = Path("own").absolute()
    folder.mkdir()
    for split, counts in (("train", range(100, 110)), ("test", range(24))):
        rows = [{"text": f"Ann has {count} {_THINGS[count % 8]}.", "count": count} for count in counts]
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "counting.yaml").write_text(_TASK)
    (folder / "tuned.yaml").write_text("extends: flan-t5-small\nadapter: adapter")
    torch.manual_seed(0)
    base = AutoModelForSeq2SeqLM.from_pretrained("google/flan-t5-small")
    lora = peft.LoraConfig(task_type="SEQ_2_SEQ_LM", r=2, lora_alpha=2, init_lora_weights=False)
    peft.get_peft_model(base, lora).save_pretrained(folder / "adapter")
    return folder
