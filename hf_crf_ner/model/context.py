"""Layers that let a token see its neighbours. Each takes right-padded rows and keeps padding from real positions."""

from typing import Any, cast

import torch
from torch import Tensor, nn

from .configuration_crf_ner import CrfNerConfig
from .ngram_index import neighbours

_ONEDNN_LINEAR: Any = getattr(torch.ops.mkldnn, "_linear_pointwise", None)  # not in every build of torch
_ROWS = 256  # oneDNN compiles for each shape, so it gets only multiples of this


class Dropout(nn.Dropout):
    """On a CPU, takes its mask from random bytes, eight to a draw: `nn.Dropout` would cost more than a layer."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input) if self.training else input
        draws = torch.empty(input.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        dropped = min(round(256 * self.p), 255)
        kept = draws.view(torch.uint8)[: input.numel()].view(input.shape) >= dropped
        return input * kept.to(input.dtype).mul_(256 / (256 - dropped))


def cpu_has_bf16() -> bool:
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()  # an older torch cannot tell
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def _suits_onednn(input: Tensor, weight: Tensor) -> bool:
    is_plain = not (torch.is_grad_enabled() or torch.jit.is_tracing() or torch.is_autocast_enabled("cpu"))
    return bool(_ONEDNN_LINEAR) and is_plain and input.is_cpu and input.dtype == weight.dtype == torch.float32


class Linear(nn.Linear):
    """Predicts on a CPU through oneDNN: on AMD's, torch's usual product runs at half the speed."""

    def forward(self, input: Tensor) -> Tensor:
        if input.numel() < _ROWS * self.in_features or not _suits_onednn(input, self.weight):
            return super().forward(input)
        rows = input.flatten(0, -2)
        whole = len(rows) // _ROWS * _ROWS
        parts = _ONEDNN_LINEAR(rows[:whole], self.weight, self.bias, "none", [], ""), super().forward(rows[whole:])
        return torch.cat(parts).unflatten(0, input.shape[:-1])


class Bilstm(nn.Module):
    """Two one-way LSTMs a layer, one over rows reversed within their length: exact, and faster than packing."""

    def __init__(self, config: CrfNerConfig, size: int) -> None:
        super().__init__()
        self.size = 2 * config.context_size
        sizes = [size] + [self.size] * (config.lstm_layers - 1)
        self.rightwards = nn.ModuleList(nn.LSTM(inputs, config.context_size) for inputs in sizes)
        self.leftwards = nn.ModuleList(nn.LSTM(inputs, config.context_size) for inputs in sizes)
        self.dropout = Dropout(config.context_dropout)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        batch, length = mask.shape
        time, lengths = torch.arange(length, device=mask.device)[:, None], mask.sum(1)
        mirrored = torch.where(time < lengths, lengths - 1 - time, time)
        rows = (mirrored * batch + torch.arange(batch, device=mask.device)).flatten()

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, rows).reshape(length, batch, -1)

        # Autocast crashes oneDNN's LSTM on a CPU without bf16, and cuDNN's may take float16 when asked for bf16.
        is_bf16 = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16
        with torch.autocast(hidden.device.type, enabled=is_bf16 and hidden.is_cpu and cpu_has_bf16()):
            hidden = hidden.transpose(0, 1).type_as(cast(Tensor, self.rightwards[0].weight_ih_l0)).contiguous()
            for depth, (rightwards, leftwards) in enumerate(zip(self.rightwards, self.leftwards, strict=True)):
                hidden = self.dropout(hidden) if depth else hidden
                hidden = torch.cat([rightwards(hidden)[0], reverse(leftwards(reverse(hidden))[0])], -1)
        return hidden.transpose(0, 1)


class Convolution(nn.Module):
    """A residual block around one dilated convolution."""

    def __init__(self, config: CrfNerConfig, size: int, dilation: int = 1) -> None:
        super().__init__()
        self.size, self.dilation, self.reach = size, dilation, config.kernel_size // 2 * dilation
        self.norm = nn.LayerNorm(size)
        self.filters = Linear(config.kernel_size * size, size)
        self.dropout = Dropout(config.context_dropout)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        return hidden + self.dropout(self.convolve(self.norm(hidden) * mask[..., None]))

    def convolve(self, values: Tensor) -> Tensor:
        """As a matrix product: torch's own convolution is slow to prepare for each new shape, and texts have many."""
        return self.filters(torch.cat(neighbours(values, self.reach, self.dilation), -1)).relu_()


class Idcnn(nn.Module):
    """A block of convolutions with growing dilations, applied `repeats` times with the same weights."""

    def __init__(self, config: CrfNerConfig, size: int) -> None:
        super().__init__()
        self.size, self.repeats = config.context_size, config.repeats
        self.projection = Linear(size, self.size)
        self.block = nn.ModuleList(Convolution(config, self.size, dilation) for dilation in config.dilations)
        self.norm = nn.LayerNorm(self.size)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        hidden = self.projection(hidden)
        for convolution in [*self.block] * self.repeats:
            hidden = convolution(hidden, mask)
        return self.norm(hidden)


class Attention(nn.Module):
    """Residual multi-head self-attention."""

    def __init__(self, config: CrfNerConfig, size: int) -> None:
        super().__init__()
        self.size, self.heads, self.head_size = size, config.attention_heads, -(-size // config.attention_heads)
        self.norm = nn.LayerNorm(size)
        self.query_key_value = nn.Linear(size, 3 * self.heads * self.head_size)
        self.output = nn.Linear(self.heads * self.head_size, size)
        self.dropout = Dropout(config.context_dropout)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        projected = self.query_key_value(self.norm(hidden)).reshape(*mask.shape, 3, self.heads, self.head_size)
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(query, key, value, mask.bool()[:, None, None])
        return hidden + self.dropout(self.output(attended.transpose(1, 2).flatten(2)))


LAYERS: dict[str, Any] = {"bilstm": Bilstm, "idcnn": Idcnn, "cnn": Convolution, "attention": Attention}
