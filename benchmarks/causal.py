"""A causal model on the CPU, beside lm-eval's `hf` model and vLLM, on the same prompts."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from benchmarks.frame import Figure, Settings, agreement, race, require
from benchmarks.outputs import best_texts
from benchmarks.workloads import local_model
from toolkit.backends.checkpoints import checkpoint_folder
from toolkit.backends.interface import Backend, Candidate
from toolkit.backends.opening import open_backend, release_backends
from toolkit.backends.tokens import Tokens, load_tokens
from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.core.records import Prompt, Runtime
from toolkit.data.examples import SAMPLE, load_dataset, training_examples
from toolkit.prompting.prompts import PromptBuilder
from toolkit.specs.generation import Generation
from toolkit.specs.local_models import VllmSettings
from toolkit.specs.lookup import load_task

MODEL = "smollm2-135m-instruct"
VLLM_BLOCK_SIZE = 32
"""Only whole blocks are shared, and a CPU's default of 128 tokens is longer than some prefixes."""


class Work(NamedTuple):
    name: str
    task: str
    split: str
    shots: int
    new_tokens: int | None
    """None to rank the labels."""
    peer_batch: int
    """For lm-eval: small where reading the prompts takes longest, and all rows where writing does."""
    targets: tuple[float, float]
    """Against lm-eval and vLLM."""
    from_end: bool = False
    """Take the split's last rows, since vLLM remembers the first ones from another work."""


WORKS = [
    Work("Few-shot, by likelihood", "qnli_stress", "dev", 3, None, 8, (8, 1)),
    Work("Few-shot, short answers", "qnli_stress", "dev", 3, 8, 8, (2.5, 1.5), from_end=True),
    Work("Few-shot proofs", "entailmentbank_task1", "dev", 3, 96, 32, (3, 1)),
    Work("GSM8K, few-shot chains of thought", "gsm8k", "test", 4, 128, 32, (3, 1)),
    Work("Zero-shot NumHG", "numhg_reasoning", "dev", 0, 16, 8, (1.2, 1)),
]


class Requests(NamedTuple):
    prompts: list[Prompt]
    choices: list[list[str]] | None
    generation: Generation


def run(settings: Settings) -> Iterator[Figure]:
    require("lm_eval")
    from lm_eval.models.huggingface import HFLM

    spec, runtime = local_model(MODEL), Runtime("cpu", "float32")
    folder = checkpoint_folder(spec.weights, spec.revision, weights=True)
    peer = HFLM(str(folder), device="cpu", dtype="float32")
    contenders: dict[str, Callable[[Requests], list[str]]] = {
        "toolkit": partial(_toolkit, open_backend(spec, runtime)),
        "lm-eval": partial(_lm_eval, peer, load_tokens(spec)),
    }
    vllm = VllmSettings(enforce_eager=settings.quick, block_size=VLLM_BLOCK_SIZE)
    try:
        server = open_backend(spec.model_copy(update={"engine": "vllm", "vllm": vllm}), runtime)
        server.load()
        contenders["vLLM"] = partial(_toolkit, server)
    except InputError as error:
        say(f"Without vLLM: {error}")
    try:
        for contender in contenders.values():  # All load and warm up, on a prompt that shares nothing.
            for choices in (None, [["yes", "no"]]):
                contender(Requests([Prompt("Hello")], choices, Generation(max_new_tokens=2)))
        for work in WORKS:
            peer.batch_size_per_gpu = work.peer_batch
            yield from _compare(work, contenders, settings)
    finally:
        release_backends()


def _compare(
    work: Work, contenders: dict[str, Callable[[Requests], list[str]]], settings: Settings
) -> Iterator[Figure]:
    """Each turn takes new rows, since vLLM would remember the last ones."""
    rows = settings.size(32, quick=2)
    turns = {
        name: iter([_requests(work, rows, turn, settings) for turn in range(settings.repeats)])
        for name in contenders
    }
    timed = race(
        {name: partial(_next, answer, turns[name]) for name, answer in contenders.items()}, settings.repeats
    )
    ours = timed.pop("toolkit")
    for (name, theirs), target in zip(timed.items(), work.targets, strict=False):
        note = f"equal outputs: {agreement(ours.result, theirs.result)}"
        yield Figure(
            f"{work.name}, {rows} rows", name, ours.seconds, theirs.seconds, target=target, note=note
        )


def _next(answer: Callable[[Requests], list[str]], turns: Iterator[Requests]) -> list[str]:
    return answer(next(turns))


def _requests(work: Work, rows: int, turn: int, settings: Settings) -> Requests:
    tokens = 2 if settings.quick else work.new_tokens or 1
    task = load_task(
        work.task, None, {"prompt.demonstrations.k": work.shots, "generation.max_new_tokens": tokens}
    )
    split = SAMPLE if settings.quick else work.split
    examples = load_dataset(task, split, data_dir=settings.data_dir).examples
    examples = (examples[::-1] if work.from_end else examples)[rows * turn :][:rows]
    builder = PromptBuilder(
        task, partial(training_examples, task, split, data_dir=settings.data_dir), Runtime()
    )
    choices = None if work.new_tokens else [builder.choices(example) for example in examples]
    return Requests(builder.render(examples), choices, task.generation)


def _toolkit(backend: Backend, requests: Requests) -> list[str]:
    prompts, choices, generation = requests
    completions = backend.rank(prompts, choices) if choices else backend.generate(prompts, generation)
    return [text.strip() for text in best_texts(completions)]


def _lm_eval(model: Any, tokens: Tokens, requests: Requests) -> list[str]:
    prompts, choices, generation = requests
    texts, end = [tokens.render(prompt) for prompt in prompts], tokens.tokenizer.eos_token
    if choices is None:
        settings = {
            "until": [end, *generation.stop],
            "max_gen_toks": generation.max_new_tokens,
            "do_sample": False,
        }
        outputs = model.generate_until(
            _instances("generate_until", [(text, settings) for text in texts]), True
        )
        return [Candidate(output).before(generation.stop).text.strip() for output in outputs]
    pairs = [(text, choice + end) for text, own in zip(texts, choices, strict=True) for choice in own]
    scores = (score for score, _ in model.loglikelihood(_instances("loglikelihood", pairs), True))
    return [max([(next(scores), choice) for choice in own])[1] for own in choices]


def _instances(kind: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
    from lm_eval.api.instance import Instance

    return [Instance(kind, {}, each, 0) for each in arguments]
