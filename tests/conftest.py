import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings

ASSETS = TemporaryDirectory()  # so that no test writes to the user's cache
os.environ.update(HF_HUB_OFFLINE="1", HF_ASSETS_CACHE=ASSETS.name, OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora, which are not part of the project."""
    if not os.environ.get("NER_CORPORA"):
        pytest.skip("NER_CORPORA is not set")
    return Path(os.environ["NER_CORPORA"]).resolve()


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """The folder of a tiny random BERT, saved with its pretraining head as public ones are."""
    import torch
    from samples import TINY_ENCODER, bert_tokenizer
    from transformers import BertConfig, BertForMaskedLM

    folder, tokenizer = tmp_path_factory.mktemp("backbone"), bert_tokenizer()
    torch.manual_seed(0)
    BertForMaskedLM(BertConfig(vocab_size=len(tokenizer), **TINY_ENCODER)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a small idcnn-crf that has learnt `samples.tickets`."""
    from samples import TINY, tickets, train

    from hf_crf_ner import build_model

    folder, documents = tmp_path_factory.mktemp("trained"), tickets(200)
    model, _ = build_model("idcnn-crf", documents, dropout=0.1, **TINY)
    train(model, documents, folder, max_steps=150).save_model()
    return folder
