import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from samples import TINY, TINY_ENCODER, bert_tokenizer, spans, tickets
from transformers import AutoModel, DataCollatorForTokenClassification, Trainer, TrainingArguments

from hf_crf_ner import BertBilstmCrf, BertCrf, build_model
from hf_crf_ner.model.context import Linear, cpu_has_bf16
from hf_crf_ner.model.ngram_index import NgramIndex, ngram_keys
from hf_crf_ner.model.scheme import Scheme

BIO = {0: "O", 1: "B-X", 2: "I-X"}
CLS, SEP = 3, 4
DOCUMENTS = tickets(30)


@pytest.fixture(scope="module")
def lexicon(tmp_path_factory):
    path = tmp_path_factory.mktemp("lexicon") / "words.txt"
    path.write_text("水泵 3 n\n异响\n冷却泵 n\n齿轮箱\n", encoding="utf-8")
    return str(path)


def randomised(model):
    torch.manual_seed(0)
    for weight in model.head.parameters():
        torch.nn.init.normal_(weight)
    model.head.projection.bias.data[0] = -5  # so that there are entities to compare
    return model.eval()


@pytest.mark.parametrize("head", ["crf", "softmax", "span"])
def test_a4_stock_labels(backbone, head):
    model = randomised(BertCrf.from_pretrained(backbone, id2label=BIO, head=head))
    ids = torch.tensor([[CLS, 10, 11, 12, SEP, 0]] * 2)
    labels = torch.tensor([[-100, 1, 2, 0, -100, -100], [-100] * 6])
    output = model(ids, (ids > 0).long(), labels)
    emissions, states = output.emissions[:1, 1:4], torch.tensor([[1, 3, 0]])
    expected = model.crf.nll(emissions, states).sum()
    if head == "softmax":
        expected = torch.nn.functional.cross_entropy(emissions[0], states[0], reduction="sum")
    torch.testing.assert_close(output.loss, expected / 3)
    assert output.logits.isfinite().all() and (output.logits.argmax(2)[:, [0, 4, 5]] == 0).all()


@pytest.mark.parametrize(
    ("labels", "same_as"), [([1, -100, 0], [1, 2, 0]), ([0, 2, 2], [0, 1, 2]), ([0, -100, 1], [0, 0, 1])]
)
def test_subword_labels_continue_and_a_stray_inside_starts(backbone, labels, same_as):
    model, ids = randomised(BertCrf.from_pretrained(backbone, id2label=BIO)), torch.tensor([[10, 11, 12]])
    one, other = (model(ids, labels=torch.tensor([row]), num_items_in_batch=1).loss for row in (labels, same_as))
    assert one == other and one.isfinite()


@pytest.mark.parametrize(
    "names", [["B-X", "M-X", "E-X", "S-X", "O"], ["B", "M", "E", "S"], ["n", "v", "O"], ["O", "I-X"]]
)
def test_a_users_own_labels_are_learnt(backbone, names):
    model = BertCrf.from_pretrained(backbone, id2label=dict(enumerate(names)))
    labels = torch.tensor([[0, 1, 2, len(names) - 1] if len(names) > 2 else [0, 1, 1, 0]])
    ids, optimizer = torch.tensor([[10, 11, 12, 13]]), torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(15):
        optimizer.zero_grad()
        model(ids, labels=labels).loss.backward()
        optimizer.step()
    assert torch.equal(model(ids).logits.argmax(2), labels)


def test_a5_left_padding_and_holes_give_the_compacted_result(backbone):
    model = randomised(BertBilstmCrf.from_pretrained(backbone, id2label=BIO))
    compact = model(torch.tensor([[CLS, 10, 11, SEP]]), labels=torch.tensor([[-100, 1, 2, -100]]))
    ids, mask = torch.tensor([[0, CLS, 10, 20, 11, SEP], [0] * 6]), torch.tensor([[0, 1, 1, 0, 1, 1], [0] * 6])
    spread = model(ids, mask, torch.tensor([[-100, -100, 1, -100, 2, -100], [-100] * 6]))
    torch.testing.assert_close(spread.loss, compact.loss)
    torch.testing.assert_close(spread.logits[0, mask[0].bool()], compact.logits[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("architecture", "layers"),
    [
        ("bert-crf", []),
        ("bert-crf", ["attention", "cnn", "bilstm"]),
        ("bilstm-crf", ["bilstm", "cnn", "attention"]),
        ("idcnn-crf", ["idcnn"]),
        ("embedding-crf", []),
    ],
)
def test_a8_padding_reaches_no_real_position(backbone, lexicon, architecture, layers):
    options = {"backbone": backbone} if architecture == "bert-crf" else {"lexicon": lexicon, "word_vectors": backbone}
    model, tokenizer = build_model(architecture, DOCUMENTS, context_layers=layers, lstm_layers=2, **options, **TINY)
    randomised(model)
    alone = model(**tokenizer(["水泵异响"], return_tensors="pt"))
    batched = model(**tokenizer(["水泵异响", "巡检正常。" * 60], padding=True, return_tensors="pt"))
    torch.testing.assert_close(batched.emissions[0, 1:5], alone.emissions[0, 1:5], atol=1e-4, rtol=0)
    rows, in_company = model.pipeline()("水泵异响"), model.pipeline()(["水泵异响", "巡检正常。" * 60, "巡检正常。"])[0]
    assert rows and spans(rows) == spans(in_company)
    assert [row["score"] for row in rows] == pytest.approx([row["score"] for row in in_company], abs=1e-4)


@pytest.fixture
def uninitialised_is_nan():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def test_a10_a_plain_backbone_loads_whole(backbone, uninitialised_is_nan):
    model, plain = BertBilstmCrf.from_pretrained(backbone, id2label=BIO), AutoModel.from_pretrained(backbone)
    assert all(weight.isfinite().all() for weight in model.state_dict().values())
    expected = {name: weight for name, weight in plain.state_dict().items() if "pooler" not in name}
    torch.testing.assert_close(model.embedder.state_dict(), expected, atol=0, rtol=0)


@pytest.mark.parametrize("architecture", ["bert-bilstm-crf", "bilstm-crf", "idcnn-crf", "embedding-crf"])
def test_a10_every_weight_survives_saving(backbone, lexicon, architecture, tmp_path, uninitialised_is_nan):
    options = (
        {"backbone": backbone} if architecture.startswith("bert") else {"lexicon": lexicon, "word_vectors": backbone}
    )
    model, _ = build_model(architecture, DOCUMENTS, **options, **TINY)
    for weight in model.parameters():
        torch.nn.init.normal_(weight)
    model.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert type(loaded) is type(model) and loaded.pipeline()("冷却泵漏油") == model.pipeline()("冷却泵漏油")


@pytest.mark.parametrize("kind", ["bert", "electra", "albert", "distilbert", "xlm-roberta", "modernbert"])
def test_a11_backbones_train_save_and_reload(kind, tmp_path):
    tokenizer = bert_tokenizer()
    ids = {"pad_token_id": 0, "bos_token_id": CLS, "eos_token_id": SEP, "cls_token_id": CLS, "sep_token_id": SEP}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), max_position_embeddings=40, hidden_dim=32, **ids, **TINY_ENCODER
    )
    AutoModel.from_config(config).half().save_pretrained(tmp_path / "backbone")
    tokenizer.save_pretrained(tmp_path / "backbone")
    model = BertCrf.from_pretrained(tmp_path / "backbone", id2label=BIO, backbone_layers=1)
    matrix = next(
        weight for name, weight in model.embedder.named_parameters() if "embed" not in name and weight.dim() == 2
    )
    matrix.data = matrix.data.T.contiguous().T

    optimizer = torch.optim.SGD(model.train().parameters(), 0.1)
    model(torch.tensor([[CLS, 10, 11, SEP]]), labels=torch.tensor([[-100, 1, 2, -100]])).loss.backward()
    assert all(weight.grad is not None for weight in model.parameters())
    optimizer.step()
    model.save_pretrained(tmp_path / "tagger")
    loaded, text = BertCrf.from_pretrained(tmp_path / "tagger"), "冷却泵漏油。" * 20
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert loaded.pipeline(tokenizer)(text) == model.pipeline(tokenizer)(text) != []


@pytest.mark.parametrize("architecture", ["bert-crf", "bert-bilstm-crf", "bilstm-crf", "idcnn-crf"])
def test_a19_the_stock_trainer_gives_one_gradient_however_a_step_is_split(backbone, architecture, tmp_path):
    def step(batch_size):
        model, tokenizer = build_model(architecture, DOCUMENTS, backbone if "bert" in architecture else None, **TINY)
        model.train = lambda mode=True: torch.nn.Module.train(model, False)  # no dropout
        rows = [{**tokenizer(d.text), "labels": [-100, 1, 2, *[0] * (len(d.text) - 2), -100]} for d in DOCUMENTS[:8]]
        options = {"per_device_train_batch_size": batch_size, "gradient_accumulation_steps": 8 // batch_size}
        options |= {"optim": "sgd", "learning_rate": 1, "max_grad_norm": 0, "max_steps": 1, "use_cpu": True}
        args = TrainingArguments(tmp_path, save_strategy="no", **options)
        trainer = Trainer(model, args, DataCollatorForTokenClassification(tokenizer), rows)
        trainer.train()
        assert trainer.predict(rows).predictions.shape[::2] == (8, 5) and model.crf.transitions.any()
        return model.state_dict()

    torch.testing.assert_close(step(8), step(2), atol=1e-5, rtol=0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a20_mixed_precision(backbone, dtype):
    model, tokenizer = build_model(
        "bert-crf", DOCUMENTS, backbone, context_layers=["bilstm", "idcnn", "attention"], **TINY
    )
    batch = tokenizer(["水泵异响"], return_tensors="pt")
    batch["labels"] = torch.tensor([[-100, 1, 2, 3, 4, -100]])
    with torch.autocast("cpu", dtype):
        output = model(**batch)
    output.loss.backward()
    assert output.loss.dtype == torch.float32 and all(weight.grad.isfinite().all() for weight in model.parameters())
    assert output.loss.item() == pytest.approx(model(**batch).loss.item(), rel=0.05)
    assert model.to(dtype)(**batch).loss.item() == pytest.approx(output.loss.item(), rel=0.05)


def test_tag_names_are_required(backbone):
    with pytest.raises(ValueError, match="pass id2label"):
        BertCrf.from_pretrained(backbone, num_labels=3)


def test_a_stock_scripts_config_gives_the_labels(backbone):
    config = transformers.AutoConfig.from_pretrained(backbone, id2label=BIO)
    assert BertCrf.from_pretrained(backbone, config=config).head.scheme.types == ["X"]


@given(st.integers(0, 1000), st.integers(2, 4))
def test_the_ngram_index_finds_what_it_holds_and_nothing_else(seed, length):
    ids = torch.randint(60, (1, 600), generator=torch.Generator().manual_seed(seed))
    keys = list(ngram_keys(ids, length))[-1].unique()
    held, index = keys[::2], NgramIndex(len(keys[::2]))
    index.fill(held, torch.arange(1, len(held) + 1))
    assert index(held).tolist() == list(range(1, len(held) + 1)) and not index(keys[1::2]).any()


def test_extra_labels_leave_the_scheme_intact():
    assert Scheme(["O", "B-PER", "I-PER", "[PAD]"]).types == ["PER", "[PAD]"]
    assert Scheme(["n", "b", "m", "o"]).types == ["n", "b", "m", "o"]
    with pytest.raises(ValueError, match="mean the same"):
        Scheme(["O", "B-PER", "B_PER"])


@pytest.mark.parametrize("rows", [255, 256, 700])
def test_a_wide_batch_predicts_as_it_trains(rows):
    torch.manual_seed(0)
    layer, inputs = Linear(24, 8), torch.randn(24, rows, 2).permute(2, 1, 0)
    with torch.inference_mode():
        predicted = layer(inputs)
    torch.testing.assert_close(predicted, torch.nn.functional.linear(inputs, layer.weight, layer.bias))


@pytest.mark.parametrize("native", sorted({False, cpu_has_bf16()}))
def test_a_bilstm_follows_autocast_only_on_a_cpu_that_has_bf16(native, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    layer = build_model("bilstm-crf", DOCUMENTS, **TINY)[0].context[0]
    inputs = torch.randn(2, 9, 24), torch.ones(2, 9, dtype=torch.long)
    with torch.autocast("cpu", torch.bfloat16):
        found = layer(*inputs)
    assert found.dtype == (torch.bfloat16 if native else torch.float32)
    torch.testing.assert_close(found.float(), layer(*inputs), atol=0.02, rtol=0)
