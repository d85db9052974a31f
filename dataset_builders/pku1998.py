"""The People's Daily of January 1998, labelled by Peking University and Fujitsu. It has no official split."""

from hf_crf_ner.data.builder import CorpusBuilder, CorpusFile, ReadOptions


class Pku1998(CorpusBuilder):
    homepage = "https://github.com/jacken3/BigDataHomeWork"
    citation = (
        "Shiwen Yu, Huiming Duan, Xuefeng Zhu and Bin Sun. 2002. The Basic Processing of Contemporary Chinese Corpus "
        "at Peking University: Specification. Journal of Chinese Information Processing 16(5)."
    )
    terms = "No licence is stated."
    base_url = "https://raw.githubusercontent.com/jacken3/BigDataHomeWork/b9276d8324e72aaa1762234690784fef2a1fa48c"
    train = CorpusFile("199801.zip", "aa4d4dd13694c11ec231c926ad9638c4922076954baa63a99d2a773cfbc2b077")
    read_options = ReadOptions(encoding="gb18030")
