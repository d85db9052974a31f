"""Medical text with nested entities of nine types, labelled by the CBLUE organisers.

Only the development file of CMeEE-V2 has an open address, and it serves as train here. To use the official splits,
get them from CBLUE and give their folder in place of this name.
"""

from hf_crf_ner.data.builder import CorpusBuilder, CorpusFile


class Cmeee(CorpusBuilder):
    homepage = "https://github.com/CBLUEbenchmark/CBLUE"
    citation = "Ningyu Zhang et al. 2022. CBLUE: A Chinese Biomedical Language Understanding Evaluation Benchmark. ACL."
    terms = "No licence is stated."
    base_url = "https://raw.githubusercontent.com/hs3434/CMeEE-V2/a49056b59608ac5be8d55521aa3ea00f613f1725"
    train = CorpusFile("CMeEE-V2_dev.json", "79352890edd0223ac42288bdf3e7c2862c8227d65b532e760457620ef5b23acc")
