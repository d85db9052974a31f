"""A teacher and a student that have labels for the first sentences of train only; the student also has the rest raw."""

from functools import partial
from pathlib import Path
from statistics import mean

from benchmarks.common import RECIPES, Bench, Rows, medians, results, texts_of
from hf_crf_ner.data.writing import write_documents
from hf_crf_ner.model.loading import load_model

LABELLED = {"resume": 500, "cluener": 1000}
STUDENTS: dict[str, list[object]] = {"resume": ["--architecture", "idcnn-crf"], "cluener": [RECIPES / "student.yaml"]}
SEEDS = (42, 1, 2)


def _labelled(bench: Bench, corpus: str) -> list[object]:
    return [*bench.data_options(corpus), "--max_train_samples", LABELLED[corpus]]


def teacher(bench: Bench, corpus: str) -> Path:
    return bench.trained(f"teacher-{corpus}", "train", "--architecture", "bert-crf", *_labelled(bench, corpus))


def run(bench: Bench) -> Rows:
    for corpus in filter(bench.wants, LABELLED):
        data, folder, recipe = _labelled(bench, corpus), teacher(bench, corpus), STUDENTS[corpus]
        write_documents(bench.read(corpus, "train")[LABELLED[corpus] :], raw := bench.runs / f"raw-{corpus}.jsonl")
        distill = ["distill", folder, raw, *data, "--teacher_cache", bench.runs / "teacher-cache"]
        distill += ["--config", *recipe] if len(recipe) == 1 else recipe
        students = [bench.trained(f"student-{corpus}-{seed}", *distill, "--seed", seed) for seed in SEEDS]
        alone = bench.trained(f"alone-{corpus}", "train", *recipe, *data, "--fgm_epsilon", 0)
        teacher_f1, alone_f1, *runs = (100 * results(path)["test_f1"] for path in (folder, alone, *students))

        texts = texts_of(bench.read(corpus, "test"))
        slow, quick = (load_model(path).pipeline() for path in (folder, students[0]))
        teacher_time, student_time = medians(partial(slow, texts[:100]), partial(quick, texts), rounds=3, warm_up=1)
        speeds = sum(map(len, texts[:100])) / teacher_time, sum(map(len, texts)) / student_time
        yield {
            "corpus": corpus,
            "teacher F1": teacher_f1,
            "student F1": mean(runs),
            "runs": " ".join(f"{f1:.2f}" for f1 in runs),
            "% of teacher": 100 * mean(runs) / teacher_f1,
            "without teacher": alone_f1,
            "student characters/s": speeds[1],
            "x": speeds[1] / speeds[0],
        }
