"""Wikipedia sentences in words, labelled by Universal NER with people, places and organisations."""

from hf_crf_ner.data.builder import CorpusBuilder, CorpusFile


class UnerGsdsimp(CorpusBuilder):
    homepage = "https://github.com/UniversalNER/UNER_Chinese-GSDSIMP"
    citation = (
        "Stephen Mayhew et al. 2024. "
        "Universal NER: A Gold-Standard Multilingual Named Entity Recognition Benchmark. NAACL."
    )
    terms = "The labels and the treebank are under CC BY-SA 4.0."
    base_url = (
        "https://raw.githubusercontent.com/UniversalNER/UNER_Chinese-GSDSIMP/1f0307599dece7b83f4cba90ce9b63ef37a7b162"
    )
    train = CorpusFile("zh_gsdsimp-ud-train.iob2", "a03b5260c3d960aa711ff5f12b797de5c7d7f412563593c173cd0e7135001db5")
    validation = CorpusFile(
        "zh_gsdsimp-ud-dev.iob2", "8aeab3ac662468e258a65f887844c50cee8311cb080b60a421ff7aa8a05e8032"
    )
    test = CorpusFile("zh_gsdsimp-ud-test.iob2", "f1d8faa790d914fe01a24627874c8e7fad9c40b54742f5aefab5ba3f7c8edede")
