"""A moving average of the weights, which is what gets evaluated and saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

_EVERY = 4  # steps between updates
_LIVE_WEIGHTS = "live_weights.safetensors"


class WeightAverage:
    def __init__(self, model: torch.nn.Module, decay: float) -> None:
        self._decay = decay
        self._live = {name: weight for name, weight in model.named_parameters() if weight.requires_grad and decay}
        self._average = {name: weight.detach().clone() for name, weight in self._live.items()}

    @torch.no_grad()
    def update(self, step: int) -> None:
        if step % _EVERY == 0 or step < _EVERY:
            decay = min(self._decay, step / (step + 9)) ** _EVERY  # early weights are soon forgotten
            for name, weight in self._live.items():
                self._average[name].lerp_(weight, 1 - decay)

    @torch.no_grad()
    def swap(self) -> None:
        """In place, since cuDNN keeps an LSTM's weights in one block."""
        for name, weight in self._live.items():
            average, self._average[name] = self._average[name], weight.detach().clone()
            weight.copy_(average)

    @contextmanager
    def applied(self) -> Iterator[None]:
        self.swap()
        try:
            yield
        finally:
            self.swap()

    def save_live(self, checkpoint: Path) -> None:
        """A checkpoint's model is the average, so resuming needs these too."""
        if self._live:
            checkpoint.mkdir(parents=True, exist_ok=True)
            save_file(
                {name: weight.detach().contiguous() for name, weight in self._live.items()}, checkpoint / _LIVE_WEIGHTS
            )

    @torch.no_grad()
    def resume(self, checkpoint: Path) -> None:
        """Call it once the model has the checkpoint's weights."""
        live = load_file(checkpoint / _LIVE_WEIGHTS) if (checkpoint / _LIVE_WEIGHTS).exists() else self._live
        for name, weight in self._live.items():
            self._average[name].copy_(weight)
            weight.copy_(live[name])
