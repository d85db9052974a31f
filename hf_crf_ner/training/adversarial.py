"""The fast gradient method (Miyato, Dai and Goodfellow, 2017)."""

from collections.abc import Callable

import torch
from torch import Tensor


def adversarial_step(step: Callable[[], Tensor], embeddings: torch.nn.Module, mask: Tensor, epsilon: float) -> Tensor:
    """Run `step`, then again with each text's embeddings moved along their gradient, by `epsilon` times their norm."""
    gradients: list[Tensor] = []

    def record(_module: torch.nn.Module, _inputs: tuple, output: Tensor) -> None:
        output.requires_grad_().register_hook(gradients.append)

    def perturb(_module: torch.nn.Module, _inputs: tuple, output: Tensor) -> Tensor:
        direction = torch.nn.functional.normalize(gradients[0].float().flatten(1), eps=1e-20).nan_to_num(0)
        norms = (output.detach().float() * mask.to(output.device)[..., None]).flatten(1).norm(dim=1, keepdim=True)
        return output + (epsilon * norms * direction).view_as(output).to(output.dtype)

    with embeddings.register_forward_hook(record):
        loss = step()
    with embeddings.register_forward_hook(perturb):
        step()
    return loss
