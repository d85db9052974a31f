# A student for `hf-crf-ner distill` where the default one falls short of its teacher. Needs `pip install jieba`.
architecture: bilstm-crf
context_size: 160
vectors: google-bert/bert-base-chinese
embedding_size: 256
freeze_embedder: true
lexicon: jieba
word_vectors: google-bert/bert-base-chinese
lexicon_size: 128
embedding_dropout: 0.1
dropout: 0.1
learning_rate: 0.005
entity_swap: 0  # a swapped entity would bring the hints of another context
