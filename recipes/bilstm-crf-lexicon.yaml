# The most accurate recipe with no transformer at prediction. Needs `pip install jieba`.
architecture: bilstm-crf
vectors: google-bert/bert-base-chinese
embedding_size: 256
lexicon: jieba
learning_rate: 0.003
head_learning_rate: 0.008
fgm_start: 0.1
