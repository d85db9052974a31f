"""Whole models on a GPU. Where there is one, most other tests that train use it as well."""

import pytest
import torch
from samples import TINY, spans, tickets, train
from transformers import pipeline

from hf_crf_ner import CRF, build_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(autouse=True)
def fused(monkeypatch):
    monkeypatch.setenv("HF_CRF_NER_TRITON", "1")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("precision", ["float32", "bf16", "fp16"])
@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("bert-crf", {}),
        ("bert-bilstm-crf", {"head": "span"}),
        ("bilstm-crf", TINY | {"context_layers": ["bilstm", "cnn", "attention"]}),
        ("idcnn-crf", TINY | {"head": "softmax"}),
        ("embedding-crf", {}),
    ],
)
def test_a_model_learns_on_a_gpu_and_tags_alike_on_a_cpu(backbone, tmp_path, architecture, options, precision):
    documents, test = tickets(200), tickets(40, seed=1)
    model, _ = build_model(architecture, documents, backbone if "bert" in architecture else None, **options)
    half = {"bf16": precision == "bf16", "fp16": precision == "fp16"}
    trainer = train(model, documents, tmp_path, test, max_steps=150, fgm_epsilon=0.1, weight_averaging=0.9, **half)
    assert model.device.type == "cuda" and trainer.evaluate()["eval_f1"] > 0.95
    trainer.save_model()
    texts = [document.text for document in test]
    on_gpu, on_cpu = (pipeline("ner", str(tmp_path), trust_remote_code=True, device=on)(texts) for on in (0, "cpu"))
    assert list(map(spans, on_gpu)) == list(map(spans, on_cpu))


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_the_training_loss_and_decoding_never_wait_for_the_gpu():
    crf = CRF(["O", "B-X", "I-X"]).cuda()
    emissions, mask = torch.randn(4, 9, 3, device="cuda", requires_grad=True), torch.rand(4, 9, device="cuda") < 0.7
    expected = crf.decode(emissions, mask)
    torch.cuda.set_sync_debug_mode("error")
    try:
        crf.log_ratio(emissions, 2 * emissions, mask).sum().backward()
        found = crf.decode(emissions, mask)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.equal(found, expected) and emissions.grad.any()
