import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_crf_ner import CRF
from hf_crf_ner.model import batch_packed, kernels
from hf_crf_ner.model import crf as crf_module
from hf_crf_ner.model.kernels_array import array_viterbi, log_forward_backward

BIOES = ["O", "B-X", "I-X", "E-X", "S-X"]
TAG_SETS = [BIOES, ["O", "B-X", "I-X", "B-Y", "I-Y"], ["B", "M", "E", "S"], ["n", "v", "a"], ["I-X", "O", "I-Y"]]


ON_GPU = ["cuda triton", "cuda torch"] if torch.cuda.is_available() else []


@pytest.fixture(scope="module", params=["numba", "numpy", "torch", *ON_GPU], autouse=True)
def path(request):
    with pytest.MonkeyPatch.context() as patch, torch.device("cuda" if request.param in ON_GPU else "cpu"):
        patch.setenv("HF_CRF_NER_TRITON", str(int(request.param == "cuda triton")))
        if request.param == "numpy":
            patch.setattr(kernels, "_numba_kernels", lambda: None)
        if request.param == "torch":  # what runs on a GPU without Triton
            patch.setattr(batch_packed, "_as_array", lambda tensor: batch_packed._at_least_float32(tensor.detach()))
            patch.setattr(crf_module, "LabelledBatch", lambda *_: SimpleNamespace(is_complete=False))
        yield


def is_legal(names):
    """Written from the schemes' definitions, apart from the code under test."""
    return all(
        (after[0] in "IME" and after[1:] == before[1:]) if before[0] in "BIM" else after[0] not in "IME"
        for before, after in itertools.pairwise(["O", *names, "O"])
    )


def legal_paths(tags, length):
    for path in itertools.product(range(len(tags)), repeat=length):
        names = [tags[tag] for tag in path]
        if "B-Y" in tags:
            pairs = itertools.pairwise(["O", *names])
            legal = all(after[0] != "I" or after[1:] == before[1:] for before, after in pairs)
        else:
            legal = is_legal(names) if tags[0] == "B" or tags == BIOES else True
        if legal:
            yield path


def enumerate_scores(crf, emissions):
    paths = torch.tensor(list(legal_paths(crf.tags, len(emissions))))
    scores = emissions.double()[torch.arange(len(emissions)), paths].sum(1)
    scores = scores + crf.transitions.double()[paths[:, :-1], paths[:, 1:]].sum(1)
    return paths, scores + crf.start_transitions.double()[paths[:, 0]] + crf.end_transitions.double()[paths[:, -1]]


def random_crf(tags, seed, scale=1.0):
    torch.manual_seed(seed)
    crf = CRF(tags)
    for weight in crf.parameters():
        torch.nn.init.normal_(weight, std=scale)
    return crf


@given(st.sampled_from(TAG_SETS), st.integers(0, 10**6), st.sampled_from([1, 40, 1000]), st.booleans())
def test_everything_matches_enumeration(tags, seed, scale, partial):
    crf = random_crf(tags, seed)
    emissions = (torch.randn(3, 4, len(tags)) * scale).requires_grad_()
    mask, row_weights = torch.rand(3, 4) < 0.7, torch.randn(3)
    gold, best = torch.full((3, 4), -100), torch.full((3, 4), -100)
    losses, marginals = torch.zeros(3, dtype=torch.float64), torch.zeros(3, 4, len(tags))
    for row in mask.any(1).nonzero()[:, 0]:
        paths, scores = enumerate_scores(crf, emissions[row, mask[row]])
        chosen = paths[torch.randint(len(paths), ())].clone()
        chosen[(torch.rand(len(chosen)) < 0.4) & partial] = -100
        gold[row, mask[row]], best[row, mask[row]] = chosen, paths[scores.argmax()]
        losses[row] = scores.logsumexp(0) - scores[((paths == chosen) | (chosen < 0)).all(1)].logsumexp(0)
        one_hot = torch.nn.functional.one_hot(paths, len(tags))
        marginals[row, mask[row]] = (one_hot * scores.softmax(0)[:, None, None]).sum(0).float().detach()

    loss, inputs = crf.nll(emissions, gold, mask), [emissions, *crf.parameters()]
    torch.testing.assert_close(loss, losses.float(), atol=1e-5 * scale, rtol=1e-5)
    torch.testing.assert_close(crf.marginals(emissions, mask), marginals, atol=1e-4, rtol=0)
    assert torch.equal(crf.decode(emissions, mask), best)
    if mask.any():
        expected = torch.autograd.grad((losses * row_weights).sum(), inputs, allow_unused=True, materialize_grads=True)
        torch.testing.assert_close(torch.autograd.grad((loss * row_weights).sum(), inputs), expected, atol=3e-4, rtol=0)


def oracle(crf, emissions):
    """log Z and the best score of one long chain, in float64 logs."""
    start, between, end = (np.array(weight.tolist()) for weight in crf.constrained())
    total = best = start + emissions[0]
    for row in emissions[1:]:
        total = np.logaddexp.reduce(total[:, None] + between, 0) + row
        best = (best[:, None] + between).max(0) + row
    return np.logaddexp.reduce(total + end), (best + end).max()


@pytest.mark.parametrize("scale", [3, 25, 1000])
@pytest.mark.parametrize("types", [3, 30])
def test_long_chains_with_many_tags_match_a_float64_oracle(types, scale):
    crf = random_crf(["O", *(f"{role}-{index}" for index in range(types) for role in "BIES")], seed=types)
    emissions = (torch.randn(1, 300, len(crf.tags)) * scale).clamp(-4.4 * scale, 4.4 * scale)
    log_z, best = oracle(crf, emissions[0].double().cpu().numpy())
    path = crf.decode(emissions)
    assert crf.log_partition(emissions).item() == pytest.approx(log_z, rel=1e-6)
    assert crf.nll(emissions, path).item() == pytest.approx(log_z - best, abs=1e-4 * scale)
    torch.testing.assert_close(crf.marginals(emissions).sum(2), torch.ones(1, 300))


def test_a_state_that_fades_away_can_still_be_the_only_one_left():
    crf = CRF(["O", *(f"{role}-{name}" for name in "XY" for role in "BIES")])
    emissions = torch.full((1, 42, 9), -math.inf)
    emissions[0, 0, [1, 5]], emissions[0, 1:-1, 2], emissions[0, 1:-1, 6], emissions[0, -1, 7] = 0, 0, -50, 0
    assert crf.log_partition(emissions).item() == pytest.approx(-2000)
    assert crf.marginals(emissions)[0, 20, 6] == pytest.approx(1)


@pytest.mark.parametrize("huge", [-1e4, -1e9, -1e30, torch.finfo(torch.float32).min])
def test_a_huge_finite_penalty_forbids_as_infinity_does(huge):
    crf = random_crf(BIOES, 3)
    emissions, forbidden = (
        torch.randn(4, 12, 5, requires_grad=True),
        (torch.rand(4, 12, 5) < 0.5) & (torch.arange(5) > 0),
    )

    def results(penalty):
        masked = emissions.masked_fill(forbidden, penalty)
        log_z = crf.log_partition(masked)
        return log_z, torch.autograd.grad(log_z.sum(), [emissions, *crf.parameters()]), crf.decode(masked)

    torch.testing.assert_close(results(huge), results(-math.inf))


def test_viterbi_keeps_small_differences_along_a_long_chain():
    torch.manual_seed(0)
    emissions = 3000 + torch.rand(1, 5000, 3)
    assert torch.equal(CRF(["n", "v", "a"]).decode(emissions), emissions.argmax(2))


@pytest.mark.parametrize("mask", [[1, 0, 1], [0, 1, 1], [0, 0, 0]])
def test_a5_any_mask_gives_the_compacted_sequence(mask):
    crf, mask = random_crf(BIOES, 1), torch.tensor([mask])
    emissions, kept = torch.randn(1, 3, 5), mask[0].bool()
    tags = torch.full((1, 3), 4)
    torch.testing.assert_close(crf.nll(emissions, tags, mask), crf.nll(emissions[:, kept], tags[:, kept]))
    assert torch.equal(crf.decode(emissions, mask)[:, kept], crf.decode(emissions[:, kept]))


def test_a6_the_best_path_is_legal():
    crf = CRF(BIOES)
    assert crf.decode(torch.tensor([[[0.0, 1, 9, 0, 0], [0, 0, 9, 1, 0]]])).tolist() == [[1, 3]]
    assert crf.decode(torch.tensor([[[1.0, 0, 0, 0, 0], [0, 9, 0, 0, 1]]])).tolist() == [[0, 4]]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a20_half_precision_is_computed_in_float32(dtype):
    crf = random_crf(BIOES, 2).to(dtype)
    emissions = (torch.randn(2, 200, 5) * 20).to(dtype).requires_grad_()
    tags = torch.zeros(2, 200, dtype=torch.long)
    with torch.autocast(emissions.device.type, dtype):
        loss = crf.nll(emissions, tags)
        loss.sum().backward()
    assert emissions.grad.isfinite().all() and crf.transitions.grad.dtype == dtype
    torch.testing.assert_close(loss, crf.float().nll(emissions.float(), tags))


def test_bad_input_is_named():
    crf, emissions = CRF(BIOES), torch.zeros(1, 2, 5)
    with pytest.raises(ValueError, match=r"\[batch, length, 5\], got \[1, 2, 4\]"):
        crf.decode(emissions[..., :4])
    with pytest.raises(ValueError, match=r"mask of shape \[1, 2\], got \[2, 1\]"):
        crf.decode(emissions, torch.ones(2, 1))
    for tag in (5, -1):
        with pytest.raises(ValueError, match=f"from 0 to 4, or -100, got {tag}"):
            crf.nll(emissions, torch.tensor([[0, tag]]))
    with pytest.warns(UserWarning, match="row 0 break the scheme"):
        assert crf.nll(emissions, torch.tensor([[0, 2]])).item() == math.inf


@given(st.sampled_from([1, 15, 16, 17, 32, 33, 50]), st.sampled_from([0.1, 0.5, 1.0]), st.integers(0, 10**6))
def test_any_width_and_pattern_of_legal_moves_matches_log_space(states, share, seed):
    random = np.random.default_rng(seed)
    legal = (random.random((states, states)) < share) | np.eye(states, dtype=bool)
    moves = np.where(legal, random.normal(size=legal.shape), -np.inf)
    bounds = np.append(0, random.integers(1, 40, 3).cumsum())
    emissions, weights = random.normal(size=(bounds[-1], states)), random.normal(size=bounds[-1])
    found, expected = (run(emissions, bounds, moves) for run in (kernels.forward_backward, log_forward_backward))
    np.testing.assert_allclose(found.log_z, expected.log_z)
    np.testing.assert_allclose(found.marginals, expected.marginals, atol=1e-12)
    np.testing.assert_allclose(found.count_transitions(weights), expected.count_transitions(weights), atol=1e-10)
    assert kernels.viterbi(emissions, bounds, moves).tolist() == array_viterbi(emissions, bounds, moves).tolist()


@given(st.sampled_from([2, 3, 17]), st.sampled_from([30, 57, 115]), st.integers(0, 10**6))
def test_weights_at_the_edge_of_the_scaled_range_match_log_space(states, edge, seed):
    random, choices = np.random.default_rng(seed), [-np.inf, -edge, edge, edge / 3]
    bounds = np.append(0, random.integers(1, 7, 2).cumsum())
    emissions, moves = (random.choice(choices, (rows, states)) for rows in (bounds[-1], states))
    emissions[:, 0], moves[0, 0] = random.choice(choices[1:], bounds[-1]), -edge  # so that a path exists
    found, expected = (run(emissions, bounds, moves) for run in (kernels.forward_backward, log_forward_backward))
    np.testing.assert_allclose(found.log_z, expected.log_z, atol=1e-10)
    np.testing.assert_allclose(found.marginals, expected.marginals, atol=1e-10)
    weights = np.ones(bounds[-1])
    np.testing.assert_allclose(found.count_transitions(weights), expected.count_transitions(weights), atol=1e-10)
