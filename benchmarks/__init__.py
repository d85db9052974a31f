"""Measures hf_crf_ner beside its peers, on real corpora. See `python -m benchmarks --help`."""
