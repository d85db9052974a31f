"""Strict test F1 of each recipe on each corpus, the ablation, and the span head on nested entities."""

import statistics

from benchmarks.common import BERT, RECIPES, Bench, Rows, results, texts_of
from hf_crf_ner.data.splitting import split_documents
from hf_crf_ner.data.writing import write_documents
from hf_crf_ner.model.entity import separate_overlaps
from hf_crf_ner.model.loading import load_model

# For each recipe, the epochs on each corpus where they are not the default.
RECIPE_EPOCHS = {
    "bilstm-crf": {"cluener": 10, "msra": 6},
    "idcnn-crf": {"msra": 12},
    "bilstm-crf-lexicon": {"weibo": 20, "msra": 10},
    "bert-bilstm-crf": {"weibo": 5},
}
SEEDS = (42, 1, 2)
ABLATION = {
    "softmax": "--head softmax",
    "crf": "",
    "bilstm": "--context_layers bilstm",
    "bilstm-cnn": "--context_layers bilstm cnn",
    "bilstm-attention": "--context_layers bilstm attention",
    "bilstm-cnn-attention": "--context_layers bilstm cnn attention",
}


def run(bench: Bench) -> Rows:
    for corpus in ("resume", "weibo", "cluener", "msra"):
        for recipe, epochs in RECIPE_EPOCHS.items():
            name, is_bert = f"{recipe}-{corpus}", recipe.startswith("bert")
            if not bench.wants(name) or (is_bert and corpus in ("cluener", "msra")):
                continue
            path = RECIPES / f"{recipe}.yaml"
            command = ["train", *([path] if path.exists() else ["--architecture", recipe]), *bench.data_options(corpus)]
            command += ["--num_train_epochs", epochs[corpus]] if corpus in epochs else []
            runs = [results(bench.trained(name, *command))]
            if runs[0]["train_runtime"] < 300 and not is_bert:
                runs += [results(bench.trained(f"{name}-{seed}", *command, "--seed", seed)) for seed in SEEDS[1:]]
            scores = [100 * run["test_f1"] for run in runs]
            row = {
                "recipe": recipe,
                "corpus": corpus,
                "F1": statistics.mean(scores),
                "runs": " ".join(f"{f1:.2f}" for f1 in scores),
            }
            yield row | {"epochs": runs[0]["epoch"], "training s": runs[0]["train_runtime"]}

    for name, options in ABLATION.items():
        if bench.wants(f"ablation-{name}"):
            backbone = f"--model_name_or_path {BERT} --backbone_layers 2 --num_train_epochs 2"
            scores = results(
                bench.trained(
                    f"ablation-{name}", "train", *f"{backbone} {options}".split(), *bench.data_options("resume")
                )
            )
            yield {"ablation": name, "dev F1": 100 * scores["eval_f1"], "test F1": 100 * scores["test_f1"]}
    if bench.wants("nested-cmeee"):
        yield from _nested(bench)


def _nested(bench: Bench) -> Rows:
    splits, files = (
        split_documents(bench.read("cmeee", "train"), {"train": 0.8, "validation": 0.1, "test": 0.1}, 42),
        [],
    )
    for split, documents in splits.items():
        write_documents(documents, path := bench.runs / f"cmeee-{split}.jsonl")
        files += [f"--{split}_file", path]
    for head in ("crf", "span"):
        folder = bench.trained(
            f"cmeee-{head}", "train", "--architecture", "bilstm-crf", "--head", head, "--num_train_epochs", 8, *files
        )
        model = load_model(folder)
        predicted = model.tagger(model.tokenizer).entities(texts_of(splits["test"]))
        right = ({entity[:3] for entity in found} for found in predicted)
        correct = [
            [e for e in document.entities if e[:3] in found]
            for document, found in zip(splits["test"], right, strict=True)
        ]
        nested = sum(len(separate_overlaps(entities)[1]) for entities in correct)
        yield {
            "cmeee head": head,
            "F1": 100 * results(folder)["test_f1"],
            "right entities inside another right one": nested,
        }
