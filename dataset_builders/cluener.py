"""News sentences, labelled by the CLUE team with ten types. The test split has no labels."""

from hf_crf_ner.data.builder import CorpusBuilder, CorpusFile


class Cluener(CorpusBuilder):
    homepage = "https://github.com/CLUEbenchmark/CLUENER2020"
    citation = (
        "Liang Xu et al. 2020. CLUENER2020: Fine-grained Named Entity Recognition Dataset and Benchmark for Chinese. "
        "arXiv:2001.04351."
    )
    terms = "No licence is stated."
    base_url = (
        "https://raw.githubusercontent.com/DSXiangLi/ChineseNER/4c0280487206d8c21a6a7dbf8269009cbc1f25a3/data/cluener"
    )
    train = CorpusFile("train.json", "60299d202779dc84f3c3bd81f4dc08f5323d0dbf762cb50cd62dd51aa9a871f8")
    validation = CorpusFile("dev.json", "90036b59832e007c45d11eafe5ed80549f58a18a29aaa7fe8b1229622c69ec38")
    test = CorpusFile("test.json", "5ca36f6fbe29230a6e3244110fcd9487fc2f5a672f5bfeba82a30f0ece72aa69")
