"""Web paragraphs, labelled by BosonNLP with six types. It has no official split."""

from hf_crf_ner.data.builder import CorpusBuilder, CorpusFile


class Boson(CorpusBuilder):
    homepage = "https://bosonnlp.com"
    citation = "BosonNLP. BosonNLP_NER_6C."
    terms = "Its terms forbid redistribution, so it has no download address."
    train = CorpusFile("BosonNLP_NER_6C.txt")
