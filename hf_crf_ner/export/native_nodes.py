"""Layers that onnxruntime has a quicker node for than the steps that they would trace to."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from hf_crf_ner.model.context import Convolution, Idcnn
from hf_crf_ner.model.ngram_index import NgramIndex

OPSETS = {"ai.onnx.ml": 2}


class _MapKeys(torch.autograd.Function):
    """An `NgramIndex` as a hash map."""

    @staticmethod
    def forward(_context: Any, index: NgramIndex, keys: Tensor) -> Tensor:
        return NgramIndex.forward(index, keys)

    @staticmethod
    def symbolic(graph: Any, index: NgramIndex, keys: Any) -> Any:
        taken = index.slot_values > 0
        table = {"keys_int64s_i": index.slot_keys[taken].tolist(), "values_int64s_i": index.slot_values[taken].tolist()}
        return graph.op("ai.onnx.ml::LabelEncoder", keys, **table, default_int64_i=0).setType(keys.type())


def _convolve(image_filter: nn.Conv2d, values: Tensor) -> Tensor:
    return image_filter(values.permute(0, 3, 1, 2)).relu().permute(0, 2, 3, 1)


def _as_image(layer: Any, hidden: Tensor, mask: Tensor) -> Tensor:
    """One row high: onnxruntime's blocked convolutions take nothing else."""
    return type(layer).forward(layer, hidden[:, None], mask[:, None]).squeeze(1)


@torch.no_grad()
def use_native_nodes(model: Any, convolutions: bool) -> None:
    """Changes `model` for good."""
    layers: list[Any] = list(model.modules())
    for layer in layers:
        if isinstance(layer, NgramIndex):
            vars(layer)["forward"] = partial(_MapKeys.apply, layer)
        elif isinstance(layer, Convolution) and convolutions:
            weight = layer.filters.weight.unflatten(1, (1, -1, layer.size)).permute(0, 3, 1, 2)
            layer.image_filter = nn.Conv2d(
                layer.size, layer.size, weight.shape[2:], 1, (0, layer.reach), (1, layer.dilation)
            )
            layer.image_filter.load_state_dict({"weight": weight, "bias": layer.filters.bias})
            vars(layer)["convolve"] = partial(_convolve, layer.image_filter)
    for layer in model.context:
        if isinstance(layer, Convolution | Idcnn) and convolutions:
            vars(layer)["forward"] = partial(_as_image, layer)
