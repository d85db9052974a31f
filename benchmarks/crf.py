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

    def plain(function: Callable) -> float:
        with falling_back():
            return medians(function, rounds=3, warm_up=1)[0]

    rounds = {"rounds": 3 if batch * length > 4000 or device == "cuda" else 7, "warm_up": 1}
    our_loss, peer_loss = medians(loss, lambda: peer(emissions, tags, mask).backward(), **rounds)
    row = {"tags": len(ours.tags), "batch": batch, "steps": length, "nll ms": round(our_loss * 1e3, 2)}
    row |= {"nll x": round(peer_loss / our_loss, 1), f"nll x, {fallback}": round(peer_loss / plain(loss), 1)}
    with torch.no_grad():
        our_path, peer_path = medians(decode, lambda: peer.decode(emissions, mask), **rounds)
        row |= {"decode ms": round(our_path * 1e3, 2), "decode x": round(peer_path / our_path, 1)}
        return row | {f"decode x, {fallback}": round(peer_path / plain(decode), 1)}
