"""Small invented data and tiny models for the tests."""

import random
import re
import string

from hf_crf_ner.data.document import Document
from hf_crf_ner.model.entity import Entity

DEVICES = ["冷却泵", "水泵", "风机", "液压泵", "PLC模块", "主轴", "电机"]
FAULTS = ["漏油", "异响", "过热", "报警"]
CHARACTERS = (
    "冷却泵水风机液压模块主轴电漏油异响过热报警巡检正常发现今日已处理号甲乙方张三李四额定更换和志出字样肝脾。，："
)
TINY = {"embedding_size": 16, "bigram_size": 8, "context_size": 16, "embedding_dropout": 0.1}
TINY_ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}


def document(marked, id="0"):
    """`[冷却泵/设备]漏油` as a document."""
    text, entities = "", []
    for plain, word, label in re.findall(r"([^\[]+)|\[(.+?)/(.+?)\]", marked):
        if word:
            entities.append(Entity(len(text), len(text) + len(word), label))
        text += plain or word
    return Document(id, text, entities)


def tickets(count, seed=0, device="设备", fault="故障"):
    pick = random.Random(seed).choice
    shapes = ["{0}{1}", "今日巡检发现{0}{1}。", "{0}{1}，已处理。", "巡检正常。{0}{1}", "{0}{2}{1}", "更换{0}和{2}"]
    return [
        document(
            pick(shapes).format(
                f"[{pick(DEVICES)}/{device}]", f"[{pick(FAULTS)}/{fault}]", f"[{pick(DEVICES)}/{device}]"
            ),
            str(number),
        )
        for number in range(count)
    ]


def spans(rows):
    """Pipeline rows or entities as (start, end, type)."""
    return [(row["start"], row["end"], row["entity_group"]) if isinstance(row, dict) else row[:3] for row in rows]


def bert_tokenizer():
    """Like bert-base-chinese's: it keeps case, yet has no capitals and no curly quotes."""
    from transformers import BertTokenizer

    plain = [*CHARACTERS, *string.ascii_lowercase, *string.digits, *string.punctuation]
    pieces = [f"##{letter}" for letter in string.ascii_lowercase + string.digits] + ["380", "##v5", "##0hz"]
    tokens = dict.fromkeys(["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *plain, *pieces])
    return BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}, do_lower_case=False)


def train(model, documents, output_dir, validation=None, **options):
    from hf_crf_ner import NerTrainer

    quick = {"output_dir": str(output_dir), "disable_tqdm": True, "save_strategy": "no", "max_steps": 60}
    quick |= {"learning_rate": 1e-2, "head_learning_rate": 1e-2, "per_device_train_batch_size": 16}
    trainer = NerTrainer(model, quick | options, documents, validation)
    trainer.train()
    return trainer
