"""The fused kernels against the CPU's: on a GPU if there is one, else in Triton's interpreter."""

import importlib
from copy import deepcopy
from types import SimpleNamespace

import pytest
import torch

from hf_crf_ner.model import batch_fused
from hf_crf_ner.model import crf as crf_module
from hf_crf_ner.model.crf import CRF

triton = pytest.importorskip("triton")

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter's numpy, on infinities


@pytest.fixture(scope="module", autouse=True)
def interpreter():
    with pytest.MonkeyPatch.context() as patch:
        if DEVICE == "cpu":
            patch.setenv("TRITON_INTERPRET", "1")
            # Triton's own functions chose their mode when it was imported, perhaps by another test.
            importlib.reload(triton.language.standard)
            importlib.reload(triton.language)
        yield


def fused(function, crf, *tensors):
    """`function` through the fused kernels and no others."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(crf_module, "can_fuse", lambda _: True)
        patch.setattr(crf_module, "PackedBatch", None)
        patch.setattr(crf_module, "LabelledBatch", lambda *_: SimpleNamespace(is_complete=False))
        return function(deepcopy(crf).to(DEVICE), *(tensor.to(DEVICE) for tensor in tensors))


def random_crf(types):
    torch.manual_seed(types)
    crf = CRF(["O", *(f"{role}-{name}" for name in range(types) for role in "BIES")])
    for weight in crf.parameters():
        torch.nn.init.normal_(weight)
    return crf


def everything(crf, emissions, mask, tags):
    emissions, factors = emissions.detach().requires_grad_(), torch.linspace(-1, 2, len(tags), device=tags.device)
    loss = crf.nll(emissions, tags, mask)
    gradients = torch.autograd.grad((loss * factors).sum(), [emissions, *crf.parameters()])
    return loss, *gradients, crf.marginals(emissions, mask), crf.decode(emissions, mask)


CASES = [(3, ["1111111", "0000000", "0110100"], kind) for kind in ("plain", "forbidden", "huge", "extreme")]
CASES += [(1, ["1"], "plain"), (1, ["1" * 30], "extreme"), (7, ["110"], "plain"), (8, ["1111"], "forbidden")]
CASES += [(31, ["111", "010"], "extreme")]


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 5e-6), (torch.float64, 1e-9)])
@pytest.mark.parametrize(("types", "rows", "kind"), CASES, ids=str)
def test_loss_gradients_marginals_and_tags_are_those_of_the_cpu(types, rows, kind, dtype, tolerance):
    crf, mask = random_crf(types).to(dtype), torch.tensor([list(map(int, row)) for row in rows])
    emissions = torch.randn(*mask.shape, len(crf.tags), dtype=dtype)
    if kind == "extreme":
        emissions += 1000 * torch.randn_like(emissions).sign()
    if kind != "plain":
        emissions[..., 1:].masked_fill_(
            torch.rand(emissions[..., 1:].shape) < 0.3, -1e30 if kind == "huge" else -torch.inf
        )
    tags = crf.decode(emissions.clamp(max=0).where(emissions < -1e9, torch.randn_like(emissions)), mask)
    tags[0, 1::3] = -100
    emissions[mask == 0] = torch.nan
    found = fused(everything, crf, emissions, mask, tags)
    expected = everything(crf.double(), emissions.double(), mask, tags)
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance, check_device=False, check_dtype=False)


@pytest.mark.parametrize(("weight", "log_z"), [(torch.nan, torch.nan), (-torch.inf, -torch.inf)])
def test_a_broken_row_shows_in_log_z_and_leaves_the_path_in_range(weight, log_z):
    crf, emissions = random_crf(3), torch.randn(2, 4, 13)
    emissions[0, 1] = weight
    expected = torch.tensor([log_z, crf.log_partition(emissions[1:]).item()])
    torch.testing.assert_close(fused(CRF.log_partition, crf, emissions).cpu(), expected, equal_nan=True)
    assert set(fused(CRF.decode, crf, emissions).flatten().tolist()) <= set(range(13))


def test_a_tag_out_of_range_is_named():
    with pytest.raises(ValueError, match="from 0 to 4, or -100, got 5"):
        fused(CRF.nll, random_crf(1), torch.zeros(1, 2, 5), torch.tensor([[0, 5]]))


@pytest.mark.parametrize(
    ("setting", "is_cuda", "states", "used"),
    [("1", True, 127, True), ("1", True, 128, False), ("1", False, 13, False), (None, True, 13, False)],
)
def test_triton_is_used_on_request_on_cuda_where_the_states_fit(monkeypatch, setting, is_cuda, states, used):
    monkeypatch.delenv("HF_CRF_NER_TRITON", raising=False)
    if setting:
        monkeypatch.setenv("HF_CRF_NER_TRITON", setting)
    emissions = SimpleNamespace(is_cuda=is_cuda, shape=(1, 5, states), device=torch.device(DEVICE))
    assert batch_fused.can_fuse(emissions) is used


def test_triton_that_cannot_compile_is_named_and_passed_over(monkeypatch):
    def no_compiler():
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(batch_fused, "_kernels", no_compiler)
    with pytest.warns(UserWarning, match="plain torch.*C compiler"):
        assert not batch_fused._triton_works.__wrapped__(torch.device(DEVICE))
