"""A slow pass of a model over texts, kept on disk part by part, so that no run repeats what another has done."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from hf_crf_ner.data.files import atomic_file


def cached_pass(
    model: torch.nn.Module,
    settings: str,
    compute: Callable[[list[str]], np.ndarray],
    parts: Sequence[list[str]],
    cache: Path,
    title: str,
) -> list[np.ndarray]:
    """`compute` of each part, filed under a digest of that part, the model's weights and `settings`."""
    digest = hashlib.sha256(settings.encode())
    for weight in model.state_dict().values():
        digest.update(weight.cpu().contiguous().view(-1).view(torch.uint8).numpy())
    names = (hashlib.sha256(json.dumps([digest.hexdigest(), part]).encode()).hexdigest() for part in parts)
    paths = [cache / f"{name[:32]}.npy" for name in names]
    # Processes that share a cache start at different places, and so share the work.
    first = len(parts) * int(os.environ.get("RANK", 0)) // int(os.environ.get("WORLD_SIZE", 1))
    with tqdm(desc=title, total=sum(map(len, parts)), unit=" texts", delay=2, disable=first > 0) as progress:
        for index in range(first - len(parts), first):
            if not paths[index].exists():
                result = compute(parts[index])
                with atomic_file(paths[index], "wb") as file:
                    np.save(file, result)
            progress.update(len(parts[index]))
    return list(map(np.load, paths))
