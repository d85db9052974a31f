# The same features under convolutions: a good student for `hf-crf-ner distill`. Needs `pip install jieba`.
architecture: idcnn-crf
vectors: google-bert/bert-base-chinese
embedding_size: 256
freeze_embedder: true
lexicon: jieba
