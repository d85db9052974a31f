"""What `predict` and `evaluate` share: opening a model with its options, and tagging documents in order."""

import argparse
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.rule_files import read_rules
from hf_crf_ner.model.tagger import Tagger, chunks

PROCESSES, RANK = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))  # set by `accelerate launch`


def add_rule_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dictionary", metavar="FILE", help="phrases to force to a type, or to forbid")
    parser.add_argument("--patterns", metavar="FILE", help="the same with regular expressions")


def rule_options(args: argparse.Namespace) -> dict[str, Any]:
    paths = {"dictionary": args.dictionary, "patterns": args.patterns}
    return {
        name: read_rules(path, args.encoding or "utf-8", name == "patterns") for name, path in paths.items() if path
    }


def refuse_to_replace_input(args: argparse.Namespace) -> None:
    if args.output and Path(args.output).resolve() == Path(args.input).resolve():
        raise InputError(f"{args.output} is the input, which would be lost. Choose another output.")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a trained model's folder or Hub id, or an exported folder")
    parser.add_argument("--threshold", type=float, default=0.0, help="leave out entities with a lower score")
    add_rule_arguments(parser)
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def open_tagger(name: str, device: str | None = None, **options: Any) -> Tagger:
    if Path(name, "model.onnx").exists():  # imported late, so that an exported model never loads torch
        from hf_crf_ner.export.runtime import load

        return load(name, **options)

    from hf_crf_ner.cli.quiet import quieten_libraries
    from hf_crf_ner.model.loading import load_model

    quieten_libraries()
    model = load_model(name)
    return model.to(device or process_state().device).tagger(model.tokenizer, **options)


def process_state() -> Any:
    import torch
    from accelerate import PartialState

    return PartialState(cpu=not torch.accelerator.is_available())


def tag_documents(
    documents: Iterable[Document], args: argparse.Namespace
) -> Iterator[tuple[Document, Document, float]]:
    """Each document, the same with the model's entities, and the log-probability that those are all right.

    Under `accelerate launch` the processes take a chunk each in turn, and every one gets all the results in order.
    """
    tagger = open_tagger(args.model, args.device, threshold=args.threshold, **rule_options(args))
    stream = chunks(documents, lambda document: len(document.text))
    with tqdm(desc="Tagging", unit=" texts", delay=2, leave=False, disable=RANK > 0) as progress:
        while turn := list(islice(stream, PROCESSES)):
            own = turn[RANK] if len(turn) > RANK else []
            results = list(tagger.entities_with_certainty(document.text for document in own))
            if PROCESSES > 1:
                from accelerate.utils import gather_object

                process_state()
                results = gather_object(results)
            progress.update(len(results))
            for document, (entities, certainty) in zip((d for chunk in turn for d in chunk), results, strict=True):
                yield document, Document(document.id, document.text, entities, place=document.place), certainty
