"""The CRF layer against pytorch-crf, on full rows (padding would only favour ours)."""

from collections.abc import Callable
from itertools import product
from unittest.mock import patch

import torch
import torchcrf

from benchmarks.common import Bench, Rows, medians
from hf_crf_ner.model import kernels
from hf_crf_ner.model.crf import CRF

SHAPES = list(product((3, 10, 30), (1, 8, 32), (50, 128, 512)))  # entity types, batch, steps


def run(bench: Bench) -> Rows:
    for shape in SHAPES:
        yield measure(*shape, "cpu", "no numba", lambda: patch.object(kernels, "_numba_kernels", lambda: None))


def measure(
    types: int, batch: int, length: int, device: str, fallback: str, falling_back: Callable
) -> dict[str, object]:
    """Our kernels, and those that run in the context `falling_back()`."""
    torch.manual_seed(0)
    ours = CRF(["O", *(f"{role}-{index}" for index in range(types) for role in "BIES")]).to(device)
    peer = torchcrf.CRF(len(ours.tags), batch_first=True).to(device)
    emissions = torch.randn(batch, length, len(ours.tags), requires_grad=True, device=device)
    mask = torch.ones(batch, length, dtype=torch.bool, device=device)
    tags = ours.decode(torch.randn_like(emissions))

    def loss() -> None:
        ours.nll(emissions, tags, mask).sum().backward()

    def decode() -> None:
        ours.decode(emissions, mask)

    def ratios(work: str, function: Callable, peers: Callable) -> dict[str, float]:
        rounds = 3 if batch * length > 4000 or device == "cuda" else 7
        our_time, peer_time = medians(function, peers, rounds=rounds, warm_up=1)
        with falling_back():
            plain_time, peer_again = medians(function, peers, rounds=3, warm_up=1)
        figures = {f"{work} x": peer_time / our_time, f"{work} x, {fallback}": peer_again / plain_time}
        return {f"{work} ms": round(our_time * 1e3, 2)} | {name: round(ratio, 1) for name, ratio in figures.items()}

    row = {"tags": len(ours.tags), "batch": batch, "steps": length}
    row |= ratios("nll", loss, lambda: peer(emissions, tags, mask).backward())
    with torch.no_grad():
        return row | ratios("decode", decode, lambda: peer.decode(emissions, mask))
