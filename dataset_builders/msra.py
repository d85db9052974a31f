"""News, labelled by Microsoft Research Asia with people, places and organisations. It has no validation split."""

from hf_crf_ner.data.builder import CorpusBuilder, CorpusFile


class Msra(CorpusBuilder):
    homepage = "https://github.com/OYE93/Chinese-NLP-Corpus"
    citation = (
        "Gina-Anne Levow. 2006. The Third International Chinese Language Processing Bakeoff: "
        "Word Segmentation and Named Entity Recognition. Fifth SIGHAN Workshop."
    )
    terms = "No licence is stated."
    base_url = (
        "https://raw.githubusercontent.com/OYE93/Chinese-NLP-Corpus/e9bb5b5f262466af5d45bcf7ee3380f2cb994907/NER/MSRA"
    )
    train = CorpusFile("msra_train_bio.txt", "b403d1318c5289917ad2ca4136279592521684748327e93f1bf49a3845a40ac7")
    test = CorpusFile("msra_test_bio.txt", "2be8e580bcb22e9086e4403d82a7ec0f6e18019ebef35b0fd52941724bdf89a3")
