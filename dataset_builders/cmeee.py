"""Medical text with nested entities of nine types, labelled by the CBLUE organisers.

Only the development file of CMeEE-V2 has an open address, and alone it serves as train. A `data_dir` that also holds
CBLUE's train file gives the official splits.
"""

from pathlib import Path

from hf_crf_ner.data.builder import CorpusBuilder, CorpusFile
from hf_crf_ner.data.findings import Findings


class Cmeee(CorpusBuilder):
    homepage = "https://github.com/CBLUEbenchmark/CBLUE"
    citation = "Ningyu Zhang et al. 2022. CBLUE: A Chinese Biomedical Language Understanding Evaluation Benchmark. ACL."
    terms = "No licence is stated."
    base_url = "https://raw.githubusercontent.com/hs3434/CMeEE-V2/a49056b59608ac5be8d55521aa3ea00f613f1725"
    train = CorpusFile("CMeEE-V2_dev.json", "79352890edd0223ac42288bdf3e7c2862c8227d65b532e760457620ef5b23acc")

    @classmethod
    def locate(cls, data_dir: str | Path | None, findings: Findings) -> dict[str, Path]:
        development = super().locate(data_dir, findings)["train"]
        official = development.with_name("CMeEE-V2_train.json")
        return {"train": official, "validation": development} if official.is_file() else {"train": development}
