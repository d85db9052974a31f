"""The network as an ONNX graph from token ids to emissions, and the check that it is right."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hf_crf_ner.data.findings import InputError
from hf_crf_ner.export.folding import fold_projection
from hf_crf_ner.export.native_nodes import OPSETS, use_native_nodes
from hf_crf_ner.export.runtime import GRAPH, INPUTS, OUTPUT, open_graph
from hf_crf_ner.model.context import Convolution
from hf_crf_ner.model.modeling_crf_ner import text_encoder
from hf_crf_ner.model.windows import pad_batch

try:
    import onnx
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import FusionOptions, optimize_by_fusion
except ImportError as error:
    raise InputError("export needs two more packages: pip install onnx onnxruntime") from error

WEIGHTS = f"{GRAPH}.data"  # beside a graph that would pass the 2 GB that one ONNX file holds
_LARGEST_SINGLE_FILE = 1_900_000_000
_OPSET = 18
_FUSABLE = ("bert", "electra", "roberta", "xlm-roberta")  # the encoders whose layers are exactly BERT's
_QUANTIZED = ["MatMul", "Attention", "LSTM", "Gather"]
_TRACED_LENGTHS = (9, 4)  # uneven, so that no shortcut for a batch without padding is traced
_CHECKED_LENGTHS = ((1,), (37,), (5, 5, 5), (1, 37, 510))
# The root-mean-square error of a row's emissions, as a share of their own size.
_TOLERANCE = {"float32": 1e-3, "int8": 0.5}


class _Emissions(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.model.emissions(input_ids, attention_mask)


def write_graph(model: Any, tokenizer: Any, folder: Path) -> float:
    """Write a float32 model in eval mode. Returns the graph's error against torch, and raises if that is not tiny."""
    _trace(model, tokenizer, folder, for_int8=False)
    return _check(model, tokenizer, folder, "float32")


def _trace(model: Any, tokenizer: Any, folder: Path, for_int8: bool) -> None:
    network = _Emissions(deepcopy(model)).eval()
    use_native_nodes(network.model, convolutions=not for_int8)
    if not for_int8:  # which is for a small file
        fold_projection(network.model)
    axes = {name: {0: "batch", 1: "length"} for name in (*INPUTS, OUTPUT)}
    with _quiet(), torch.no_grad(), TemporaryDirectory(dir=folder) as scratch:
        if model.config.encoder_config is not None:
            network.model.embedder.set_attn_implementation("eager")  # the others trace with extra passes, or not at all
        traced = Path(scratch, GRAPH)
        try:
            # Traced, since the newer exporter fixes an LSTM's length.
            torch.onnx.export(
                network,
                tuple(map(torch.as_tensor, _random_batch(model, tokenizer, _TRACED_LENGTHS))),
                str(traced),
                input_names=list(INPUTS),
                output_names=[OUTPUT],
                dynamic_axes=axes,
                opset_version=_OPSET,
                custom_opsets=OPSETS,
                autograd_inlining=False,
                dynamo=False,
            )
        except RuntimeError as error:
            raise InputError(f"this model cannot be exported: {str(error).splitlines()[0]}") from error
        weights = WEIGHTS if folder_bytes(Path(scratch)) > _LARGEST_SINGLE_FILE else None
        graph = _fuse_layers(onnx.load(traced), model.config.encoder_config)
        (folder / WEIGHTS).unlink(missing_ok=True)  # or onnx would append to it
        onnx.save(graph, folder / GRAPH, save_as_external_data=bool(weights), location=weights)


def quantize_graph(model: Any, tokenizer: Any, folder: Path) -> float:
    """Replace the folder's graph by one with int8 weights. Returns its error against torch."""
    if any(isinstance(layer, Convolution) for layer in model.modules()):  # in int8 they are quick only as products
        _trace(model, tokenizer, folder, for_int8=True)
    with _quiet():
        graph = onnx.load(folder / GRAPH)
        (folder / WEIGHTS).unlink(missing_ok=True)
        types = {"DefaultTensorType": onnx.TensorProto.FLOAT}  # onnx cannot infer what a fused node gives
        # With the full range, sums overflow on CPUs that lack VNNI.
        quantize_dynamic(graph, folder / GRAPH, _QUANTIZED, per_channel=True, reduce_range=True, extra_options=types)
    return _check(model, tokenizer, folder, "int8")


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _fuse_layers(graph: Any, encoder: Any) -> Any:
    """Each layer of a BERT as seven of onnxruntime's own nodes, which spares the passes between its products."""
    if encoder is None or encoder.model_type not in _FUSABLE or encoder.is_decoder:
        return graph
    options = FusionOptions("bert")
    options.enable_embed_layer_norm = False  # it guesses which table is which from their sizes
    fused = optimize_by_fusion(graph, "bert", encoder.num_attention_heads, encoder.hidden_size, options)
    fused.topological_sort()
    fused.model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return fused.model


def _check(model: Any, tokenizer: Any, folder: Path, precision: str) -> float:
    errors = []
    emit = open_graph(folder / GRAPH)
    for lengths in _CHECKED_LENGTHS:
        input_ids, mask = _random_batch(model, tokenizer, lengths)
        with torch.inference_mode():
            expected = model.emissions(torch.as_tensor(input_ids), torch.as_tensor(mask)).numpy()
        if not np.isfinite(expected[mask > 0]).all():
            raise InputError("the model's output is not finite: its weights are damaged, or training diverged")
        failure = f"nothing was exported: on a batch of shape {list(mask.shape)} the {precision} graph"
        try:
            actual = emit(input_ids, mask).reshape(expected.shape)
        except Exception as error:  # onnxruntime raises nothing narrower
            raise InputError(f"{failure} fails. {error}") from error
        for wanted, found, attended in zip(expected, actual, mask > 0, strict=True):
            errors.append(np.linalg.norm((found - wanted)[attended]) / (np.linalg.norm(wanted[attended]) + 1e-12))
            if not errors[-1] <= _TOLERANCE[precision]:
                raise InputError(f"{failure} differs from torch by {errors[-1]:.1%}")
    return float(max(errors))


def _random_batch(model: Any, tokenizer: Any, lengths: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Input ids and their mask, for texts of these lengths or as long as a window allows."""
    config, encoder = model.config, text_encoder(tokenizer)
    fitting = np.minimum(lengths, config.max_seq_length - len(encoder.prefix) - len(encoder.suffix))
    size = len(tokenizer) if config.encoder_config is None else min(len(tokenizer), config.encoder_config.vocab_size)
    vocabulary = np.setdiff1d(np.arange(size), config.special_token_ids)
    # Low ids are the commonest tokens of a table model, so that some of its bigrams and words occur.
    ranks = len(vocabulary) ** np.random.default_rng(0).random(fitting.sum()) - 1
    return pad_batch(vocabulary[ranks.astype(int)], fitting, encoder.prefix, encoder.suffix, config.pad_token_id or 0)[
        :2
    ]


@contextmanager
def _quiet() -> Iterator[None]:
    """The libraries warn of what might go wrong; `_check` finds what did."""
    disabled, handlers = logging.root.manager.disable, logging.root.handlers[:]
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
        logging.root.handlers[:] = handlers  # the quantizer adds one, which would print every message twice
