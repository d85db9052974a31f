PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint benchmark

demo: $(INSTALLED)
	$(BIN)/hf-crf-ner train --architecture idcnn-crf --train_file examples/demo/tickets.jsonl \
		--num_train_epochs 30 --output_dir out/demo --overwrite_output_dir
	$(BIN)/hf-crf-ner predict out/demo examples/demo/unseen.txt --highlight

test: lint
	$(BIN)/pytest -n 2

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks

# The marker is written last, so an install that was cut short runs again.
$(INSTALLED): pyproject.toml constraints.txt
	rm -f $@
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	touch $@
