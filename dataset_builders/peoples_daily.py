"""The corpus that tutorials call People's Daily, labelled by Microsoft Research Asia.

It is MSRA's train file, split anew and folded to half-width lower case: never train on one and score on the other.
"""

from dataset_builders.msra import Msra
from hf_crf_ner.data.builder import CorpusBuilder, CorpusFile


class PeoplesDaily(CorpusBuilder):
    homepage, citation, terms = Msra.homepage, Msra.citation, Msra.terms
    base_url = (
        "https://raw.githubusercontent.com/OYE93/Chinese-NLP-Corpus"
        "/e9bb5b5f262466af5d45bcf7ee3380f2cb994907/NER/People%27s%20Daily"
    )
    train = CorpusFile("example.train", git_blob="388fee7ca0")
    validation = CorpusFile("example.dev", "7d8e6fcd1745e6adcb99d90307d84c3a0f9f8ff5ee6fe62ca27646cb765fc38a")
    test = CorpusFile("example.test", "233299005f941a4b055e38aadcf3ee853e44bc1f88166078d3b52b26b77ea362")
