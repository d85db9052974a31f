"""A teacher and a student that have labels for the first sentences of train only; the student also has the rest raw."""

from functools import partial
from pathlib import Path

from benchmarks.common import RECIPES, Bench, Rows, medians, results, texts_of
from hf_crf_ner.data.writing import write_documents
from hf_crf_ner.model.loading import load_model

LABELLED = {"resume": 500, "cluener": 1000}
STUDENTS = {"idcnn-crf": ["--architecture", "idcnn-crf"], "idcnn-crf-lexicon": [RECIPES / "idcnn-crf-lexicon.yaml"]}


def _labelled(bench: Bench, corpus: str) -> list[object]:
    return [*bench.data_options(corpus), "--max_train_samples", LABELLED[corpus]]


def teacher(bench: Bench, corpus: str) -> Path:
    return bench.trained(f"teacher-{corpus}", "train", "--architecture", "bert-crf", *_labelled(bench, corpus))


def run(bench: Bench) -> Rows:
    for corpus, count in LABELLED.items():
        for student, recipe in STUDENTS.items():
            if not bench.wants(f"{student}-{corpus}"):
                continue
            data, folder = _labelled(bench, corpus), teacher(bench, corpus)
            write_documents(bench.read(corpus, "train")[count:], raw := bench.runs / f"raw-{corpus}.jsonl")
            options = [
                *(["--config"] if len(recipe) == 1 else []),
                *recipe,
                "--teacher_cache",
                bench.runs / "teacher-cache",
            ]
            taught = bench.trained(f"student-{student}-{corpus}", "distill", folder, raw, *data, *options)
            alone = bench.trained(f"alone-{student}-{corpus}", "train", *recipe, *data, "--fgm_epsilon", 0)

            texts = texts_of(bench.read(corpus, "test"))
            slow, quick = (load_model(path).pipeline() for path in (folder, taught))
            (teacher_time,), (student_time,) = (
                medians(partial(slow, texts[:100]), rounds=1, warm_up=0),
                medians(partial(quick, texts)),
            )
            speeds = sum(map(len, texts[:100])) / teacher_time, sum(map(len, texts)) / student_time
            f1 = [100 * results(path)["test_f1"] for path in (folder, taught, alone)]
            scores = {
                "teacher F1": f1[0],
                "student F1": f1[1],
                "% of teacher": 100 * f1[1] / f1[0],
                "without teacher": f1[2],
            }
            yield {
                "corpus": corpus,
                "student": student,
                **scores,
                "student characters/s": speeds[1],
                "x": speeds[1] / speeds[0],
            }
