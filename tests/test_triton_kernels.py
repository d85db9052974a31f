"""The fused kernels against the float64 array kernels: on a GPU if there is one, else in Triton's interpreter."""

import importlib
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from hf_crf_ner.model import crf as crf_module
from hf_crf_ner.model import kernels
from hf_crf_ner.model.crf import CRF
from hf_crf_ner.model.kernels_array import array_viterbi, log_forward_backward
from hf_crf_ner.model.packed import offsets_of
from hf_crf_ner.model.semirings import LOG

triton = pytest.importorskip("triton")

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="module")
def fused():
    with pytest.MonkeyPatch.context() as patch:
        if DEVICE == "cpu":
            patch.setenv("TRITON_INTERPRET", "1")
            # Triton's own functions chose their mode when it was imported, perhaps by another test.
            importlib.reload(triton.language.standard)
            importlib.reload(triton.language)
        yield importlib.reload(importlib.import_module("hf_crf_ner.model.kernels_triton"))


def random_crf(types):
    torch.manual_seed(types)
    crf = CRF(["O", *(f"{role}-{name}" for name in range(types) for role in "BIES")])
    for weight in crf.parameters():
        torch.nn.init.normal_(weight)
    return crf


def chains(types, lengths, kind, dtype=np.float32):
    """Emissions, bounds and transitions, as the kernels take them."""
    random, bounds, weights = np.random.default_rng(types), offsets_of(lengths), random_crf(types).constrained()
    emissions = random.normal(size=(bounds[-1], len(weights.start))).astype(dtype)
    if kind == "extreme":
        emissions += random.choice([-1000, 1000], emissions.shape)
    if kind != "plain":
        emissions[:, 1:][random.random(emissions[:, 1:].shape) < 0.3] = -np.inf
    if kind == "impossible":
        emissions[bounds[-1] - 2] = -np.inf
    return weights.add_ends(emissions, bounds), bounds, weights.between.astype(dtype)


def on_device(emissions, bounds, transitions):
    return torch.tensor(emissions, device=DEVICE), bounds, torch.tensor(transitions, device=DEVICE)


CASES = [(3, [1, 9, 2, 5], kind) for kind in ("plain", "forbidden", "extreme", "impossible")]
CASES += [(1, [1], "plain"), (1, [60], "extreme"), (8, [6, 3], "forbidden"), (30, [4, 1], "extreme")]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-9)])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_forward_backward_is_exact(fused, case, dtype, tolerance):
    inputs = chains(*case, dtype)
    expected, found = log_forward_backward(*inputs), fused.triton_forward_backward(*on_device(*inputs))
    assert found.semiring is LOG
    for name in ("log_z", "marginals", "forward", "ratios", "transitions"):
        np.testing.assert_allclose(getattr(found, name).cpu(), getattr(expected, name), 0, tolerance, err_msg=name)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_viterbi_finds_the_same_path(fused, case):
    inputs = chains(*case)
    assert fused.triton_viterbi(*on_device(*inputs)).tolist() == array_viterbi(*inputs).tolist()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_nan_reaches_the_loss_and_leaves_the_path_in_range(fused):
    emissions, bounds, transitions = on_device(*chains(3, [4, 3], "plain"))
    emissions[1] = torch.nan
    assert fused.triton_forward_backward(emissions, bounds, transitions).log_z.isnan().tolist() == [True, False]
    assert set(fused.triton_viterbi(emissions, bounds, transitions).tolist()) <= set(range(13))


@pytest.mark.parametrize("scale", [1, 1000])
def test_the_layer_gives_the_same_loss_gradients_and_tags(fused, monkeypatch, scale):
    crf = random_crf(2)
    emissions, mask = scale * torch.randn(3, 6, 9), torch.arange(6) < torch.tensor([[6], [0], [3]])
    tags = crf.decode(torch.randn(3, 6, 9), mask)
    partial = tags.masked_fill(torch.arange(6) % 2 == 0, -100)

    def results(crf, emissions, mask, tags, partial):
        losses = torch.cat([crf.nll(emissions.requires_grad_(), given, mask) for given in (tags, partial)])
        gradients = torch.autograd.grad(losses.sum(), [emissions, *crf.parameters()])
        return losses, *gradients, crf.marginals(emissions, mask), crf.decode(emissions, mask)

    expected = results(crf, emissions, mask, tags, partial)
    monkeypatch.setenv("HF_CRF_NER_TRITON", "1")
    monkeypatch.setattr(kernels, "_kernels", None)  # so that nothing else can answer
    if DEVICE == "cpu":  # take the way of a GPU's tensors
        monkeypatch.setattr(crf_module, "_as_array", torch.Tensor.detach)
        monkeypatch.setattr(kernels, "_fused_kernels", lambda _: fused.KERNELS)
    found = results(*(value.to(DEVICE) for value in (crf, emissions, mask, tags, partial)))
    torch.testing.assert_close(found, expected, check_device=False)


@pytest.mark.parametrize(
    ("setting", "is_cuda", "states", "used"),
    [
        ("1", True, 128, True),
        ("1", True, 129, False),
        ("1", False, 13, False),
        ("0", True, 13, False),
        (None, True, 13, False),
    ],
)
def test_triton_is_used_only_on_request_on_cuda_and_where_the_states_fit(
    fused, monkeypatch, setting, is_cuda, states, used
):
    monkeypatch.delenv("HF_CRF_NER_TRITON", raising=False)
    if setting:
        monkeypatch.setenv("HF_CRF_NER_TRITON", setting)
    emissions = SimpleNamespace(is_cuda=is_cuda, shape=(5, states))
    assert kernels._fused_kernels(emissions) is (fused.KERNELS if used else None)
