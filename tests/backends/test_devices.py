"""Cards and allocators that this machine need not have: torch's answers about them are stood in for."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from toolkit.backends import devices, kernels, widening
from toolkit.core.errors import InputError

CPU = torch.device("cpu")


@pytest.fixture
def cards(monkeypatch):
    def install(*capabilities, built="sm_75 sm_80 sm_90a sm_100 compute_120"):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: capabilities[index])
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: f"Card {index}")
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
        for module in (torch.cuda, torch.accelerator):
            monkeypatch.setattr(module, "device_count", lambda: len(capabilities))
        devices._default_device.cache_clear()

    yield install
    devices._default_device.cache_clear()


@pytest.mark.parametrize(
    ("capabilities", "chosen"),
    [
        ([(7, 0)], "cpu"),
        ([(11, 0)], "cpu"),
        ([(7, 0), (8, 9)], "cuda:1"),
        ([(9, 0)], "cuda:0"),
        ([(13, 0)], "cuda:0"),
    ],
)
def test_only_a_card_with_kernels_is_chosen(cards, capsys, capabilities, chosen):
    cards(*capabilities)

    assert str(devices.choose_device(None)) == chosen
    assert ("no kernels for the Card 0" in capsys.readouterr().err) == (chosen != "cuda:0")


def test_a_named_card_without_kernels_is_refused(cards):
    cards((7, 0))

    with pytest.raises(InputError, match=r"no kernels for the Card 0 \(compute capability 7.0\)"):
        devices.choose_device("cuda")


def test_a_rocm_card_is_not_judged_by_nvidia_s_names(cards):
    cards((9, 4), built="gfx90a gfx942")

    assert str(devices.choose_device(None)) == "cuda:0"


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "MPS backend out of memory (MPS allocated: 17.4 GB, other allocations: 0.7 GB)",
        "Invalid buffer size: 18.00 GB",
        "DefaultCPUAllocator: not enough memory: you tried to allocate 4294967296 bytes.",
        "The paging file is too small for this operation to complete. (os error 1455)",
    ],
)
def test_a_lack_of_memory_is_recognised(message):
    assert devices.is_out_of_memory(RuntimeError(message))


def test_other_errors_are_not_taken_for_it():
    assert not devices.is_out_of_memory(RuntimeError("CUDA error: an illegal memory access was encountered"))
    assert not devices.is_out_of_memory(KeyError("out of memory"))


class Products(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.dtypes = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if any(word in func.name() for word in ("mm", "linear", "matmul", "attention")):
            self.dtypes.add(args[0].dtype)
        return func(*args, **kwargs or {})


@pytest.mark.parametrize("learns", [True, False])
def test_a_cpu_without_bfloat16_never_multiplies_in_it(monkeypatch, learns):
    monkeypatch.setattr(widening, "has_bfloat16", lambda device: False)
    torch.manual_seed(0)
    layer = torch.nn.Linear(8, 8, dtype=torch.bfloat16)
    inputs = torch.randn(2, 1, 5, 8, dtype=torch.bfloat16)

    def run():
        with torch.inference_mode(not learns):
            hidden = layer(inputs)
            outputs = torch.nn.functional.scaled_dot_product_attention(hidden, hidden, hidden) @ hidden.mT
            return outputs, torch.autograd.grad(outputs.sum(), layer.weight) if learns else ()

    with Products() as products, widening.widened_products(CPU, torch.bfloat16):
        widened = run()

    assert products.dtypes == {torch.float32}
    torch.testing.assert_close(widened, run(), atol=0.1, rtol=0.03)


def test_cudnn_s_attention_is_off_only_while_a_model_runs():
    with kernels.fast_kernels(torch.device("cuda"), torch.bfloat16):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
        assert torch.backends.cuda.mem_efficient_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()
