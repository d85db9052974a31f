"""The fast gradient method (Miyato, Dai and Goodfellow, 2017)."""

from collections.abc import Callable

import torch
from torch import Tensor


def adversarial_step(step: Callable[[], Tensor], embeddings: torch.nn.Module, epsilon: float) -> Tensor:
    """Run a training `step`, then again with each text's embeddings moved by `epsilon` along their gradient."""
    gradients: list[Tensor] = []

    def record(_module: torch.nn.Module, _inputs: tuple, output: Tensor) -> None:
        output.requires_grad_().register_hook(gradients.append)

    def perturb(_module: torch.nn.Module, _inputs: tuple, output: Tensor) -> Tensor:
        direction = torch.nn.functional.normalize(gradients[0].float().flatten(1), eps=1e-20).nan_to_num(0)
        return output + (epsilon * direction).view_as(output).to(output.dtype)

    with embeddings.register_forward_hook(record):
        loss = step()
    with embeddings.register_forward_hook(perturb):
        step()
    return loss
