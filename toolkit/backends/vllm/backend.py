"""The backend of `--engine vllm`. All that concerns text is the local backend's: vLLM sees only token ids."""

import gc
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from toolkit.backends.checkpoints import checkpoint_folder, loading
from toolkit.backends.decoding import Ids, Runner, end_tokens
from toolkit.backends.devices import dtype_name
from toolkit.backends.interface import Completion
from toolkit.backends.local import CheckpointBackend
from toolkit.backends.tokens import Tokens, load_tokens
from toolkit.backends.vllm.merging import save_merged
from toolkit.backends.vllm.process import VllmProcess, find_executable, read_version
from toolkit.backends.vllm.runner import SERVED_NAME, VllmRunner
from toolkit.backends.weights import load_config
from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.core.places import cache_dir
from toolkit.core.records import Prompt
from toolkit.specs.generation import Generation
from toolkit.specs.local_models import TransformersModel, VllmSettings

_TEMPERATURES = (0.01, 2)
"""vLLM raises a lower one, and refuses a higher."""
_CONCURRENCY = 256
_ARGUMENTS = (
    f"--served-model-name={SERVED_NAME}",
    "--runner=generate",
    "--generation-config=vllm",  # none of the checkpoint's penalties or sampling
    # The files that transformers reads, though Mistral's models come in a second format.
    "--config-format=hf",
    "--load-format=hf",
    "--tokenizer-mode=hf",
    "--disable-uvicorn-access-log",
)
_VARIABLES = {
    "VLLM_MAX_STOP_STRINGS": "1024",
    "VLLM_HTTP_TIMEOUT_KEEP_ALIVE": "86400",  # or it may close a connection just as a request is sent
}


class VllmBackend(CheckpointBackend):
    def __init__(self, spec: TransformersModel, device: torch.device, dtype: torch.dtype) -> None:
        # Whether the weights fit, on several GPUs, is for vLLM to say.
        super().__init__(spec.model_copy(update={"parameters": None}), device, dtype)
        self._settings = spec.vllm or VllmSettings()
        self._process: VllmProcess | None = None
        if spec.quantization:
            raise self._refusal("8-bit weights", "or a model without `quantization`")

    @cached_property
    def tokens(self) -> Tokens:
        if not (tokens := load_tokens(self._spec)).causal:
            raise self._refusal("encoder-decoder models, such as T5", "which has an engine for T5")
        return tokens

    @property
    def block_size(self) -> int:
        return 4096

    @property
    def batch_invariant(self) -> bool:
        """Its batches depend on timing, so computing a whole block again would not reproduce them."""
        return True

    def identity(self) -> dict[str, Any]:
        own = {"engine": "vllm", "engine_version": self._version}
        if self._dtype != torch.float32:
            own["device"] = self._device.type
        return {name: value for name, value in super().identity().items() if name != "products"} | own

    def check_decoding(self, generation: Generation) -> None:
        lowest, highest = _TEMPERATURES
        if generation.num_beams > 1:
            raise self._refusal("beam search", "or add --set generation.num_beams=1")
        if generation.temperature and not lowest <= generation.temperature <= highest:
            raise self._refusal(f"a temperature of {generation.temperature:g}", f"or {lowest} to {highest}")

    def generate(self, prompts: Sequence[Prompt], generation: Generation) -> Iterator[Completion]:
        self.check_decoding(generation)
        return super().generate(prompts, generation)

    def release(self) -> None:
        if self._process:
            self._process.stop()
        self._process = None
        super().release()

    @cached_property
    def _version(self) -> str:
        _ = self.tokens  # A model that vLLM cannot run is refused first.
        return read_version(find_executable())

    def _loaded(self) -> Runner:
        if self._process and not self._process.is_running:
            self.release()
        return super()._loaded()

    def _start_runner(self) -> Runner:
        spec, variables = self._spec, _VARIABLES | {"CUDA_VISIBLE_DEVICES": self._visible_gpus()}
        with ExitStack() as undo:
            scratch = Path(tempfile.mkdtemp(dir=cache_dir("vllm"))).absolute()
            undo.callback(shutil.rmtree, scratch, ignore_errors=True)
            undo.callback(self.release)
            if spec.adapter:
                save_merged(spec, self.tokens, self._dtype, folder := scratch)
                gc.collect()
            else:
                folder = checkpoint_folder(spec.weights, spec.revision, weights=True).absolute()
            ends = self._end_tokens(folder)
            say(f"Starting vLLM {self._version} for {self.tokens.name}, on {self._device}.")
            arguments = [str(folder), *_ARGUMENTS, *self._options()]
            self._process = VllmProcess(find_executable(), arguments, variables, scratch)
            self._process.wait_until_ready(self._settings.startup_timeout)
            runner = VllmRunner(self._process, self.tokens.decode, ends, spec.batch_size or _CONCURRENCY)
            undo.pop_all()
        return runner

    def _options(self) -> list[str]:
        options = self._settings.model_dump(exclude={"startup_timeout"}) | {
            "dtype": dtype_name(self._dtype),
            "max_model_len": self._settings.max_model_len or "auto",
            "trust_remote_code": self._spec.trust_remote_code,
        }
        return [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in options.items()
            if value
        ]

    def _visible_gpus(self) -> str:
        """`--device cuda:N` names the first."""
        if self._device.type != "cuda":
            return ""
        first, wanted = self._device.index, self._settings.tensor_parallel_size
        if first + wanted > (present := torch.cuda.device_count()):
            raise InputError(
                f"model.vllm.tensor_parallel_size is {wanted}, but from {self._device} on this process "
                f"sees only {present - first} GPUs. With --workers, each worker has one."
            )
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = visible.split(",") if visible else [str(index) for index in range(present)]
        return ",".join(names[first : first + wanted])

    def _end_tokens(self, folder: Path) -> Ids:
        """Those that `generate` would use."""
        from transformers import GenerationConfig

        with loading(self._spec.weights):
            if (folder / "generation_config.json").is_file():
                own = GenerationConfig.from_pretrained(folder)
            else:
                own = GenerationConfig.from_model_config(load_config(self._spec))
        return end_tokens(own.eos_token_id, self.tokens.ends)

    def _refusal(self, what: str, way_on: str) -> InputError:
        name = self._spec.name or self._spec.weights
        return InputError(f"{name}: the vllm engine does not take {what}. Use --engine auto, {way_on}.")
