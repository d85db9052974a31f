"""The `accelerate launch` entry: the same as `hf-crf-ner train`."""

import sys

from hf_crf_ner.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
