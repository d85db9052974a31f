# Pretrained characters and a word list, with no transformer at prediction. Needs `pip install jieba`.
architecture: bilstm-crf
vectors: google-bert/bert-base-chinese
embedding_size: 256
freeze_embedder: true
lexicon: jieba
learning_rate: 0.01
fgm_start: 0.1
