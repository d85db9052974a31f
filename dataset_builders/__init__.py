"""One script a public corpus. `load_ner_dataset` finds them by name."""
