# Pretrained characters and words, with no transformer at prediction. Needs `pip install jieba`.
architecture: bilstm-crf
vectors: google-bert/bert-base-chinese
embedding_size: 256
freeze_embedder: true
lexicon: jieba
word_vectors: google-bert/bert-base-chinese
lexicon_size: 128
lstm_layers: 2
context_dropout: 0.3
learning_rate: 0.005
fgm_start: 0.1
