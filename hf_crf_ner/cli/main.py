"""`hf-crf-ner`: finds the command, imports only that one, and turns faults into one line."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from hf_crf_ner.data.findings import InputError, logger
from hf_crf_ner.data.terminal import printable

# Each is a module of this package with `add_arguments(parser)` and `run(args)`.
COMMANDS = {
    "train": "train a tagger",
    "predict": "find the entities in a file",
    "evaluate": "score a model against labelled data",
    "export": "write a model as ONNX, in a folder that runs without torch",
    "score": "score predictions against labelled data",
    "check": "report what is wrong with labelled data",
    "convert": "write labelled data in another format",
    "split": "split labelled data into train, validation and test",
    "label": "label raw text from a dictionary, for a first model",
    "audit": "rank the gold labels that are probably wrong or missing",
    "compare": "train or load several models and tabulate them",
    "distill": "train a small model to tag as a large one does",
}
_DISK_FULL = (
    "No space left on device",
    "PytorchStreamWriter failed writing",
    "] . unexpected pos",
)  # the last two: torch


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def _dispatch(argv: Sequence[str]) -> None:
    parser = _Parser(prog="hf-crf-ner", description="CRF taggers for named entity recognition.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv and argv[0] == name:
            command = import_module(f"hf_crf_ner.cli.{name}")
            command.add_arguments(subparser)
    args = parser.parse_args(argv)
    command.run(args)


def main(argv: Sequence[str] | None = None) -> int:
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        _dispatch(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.environ.get("HF_CRF_NER_DEBUG"):
            raise
        print(f"error: {printable(_one_line(error))}", file=sys.stderr)
        return 1
    finally:
        logger.removeHandler(handler)
    return 0


def _one_line(error: Exception) -> str:
    message = " ".join(str(error).splitlines())
    if isinstance(error, MemoryError) or "out of memory" in message or "can't allocate memory" in message:
        return "out of memory. Use a smaller batch or a shorter --max_seq_length."
    if any(sign in message for sign in _DISK_FULL):
        return "the disk is full. What was finished is kept; make room and run the command again."
    if isinstance(error, ValueError | OSError):
        return message
    return f"{type(error).__name__}: {message} (set HF_CRF_NER_DEBUG=1 for the traceback)"
