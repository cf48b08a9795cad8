"""The prompts that the engine's benchmarks run on."""

from benchmarks.frame import Settings
from toolkit.core.errors import InputError
from toolkit.core.records import Prompt, Runtime
from toolkit.data.examples import load_dataset
from toolkit.prompting.prompts import PromptBuilder
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.lookup import load_model, load_task


def split_of(settings: Settings) -> str:
    return "sample" if settings.quick else "dev"


def first_prompts(task_name: str, rows: int, settings: Settings) -> list[Prompt]:
    task = load_task(task_name)
    dataset = load_dataset(task, split_of(settings), data_dir=settings.data_dir, limit=rows)
    return PromptBuilder(task, list, Runtime()).render(dataset.examples)


def local_model(name: str) -> TransformersModel:
    spec = load_model(name)
    if not isinstance(spec, TransformersModel) or spec.adapter or spec.tuning:
        raise InputError(f"--model {name}: name a pretrained T5 model.")
    return spec
