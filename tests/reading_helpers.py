"""Shared by the tests of the readers and writers."""

import json

from hf_crf_ner.data.findings import Findings
from hf_crf_ner.data.reading import ReadOptions, read_documents


def save(folder, content, name="data.txt", encoding="utf-8"):
    """Write text as it is, or a list of records as JSON Lines."""
    if not isinstance(content, str):
        content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in content)
    (folder / name).write_bytes(content.encode(encoding))
    return folder / name


def read(path, **options):
    """The documents, and the findings by their problem."""
    findings = Findings()
    documents = list(read_documents(path, ReadOptions(**options), findings))
    return documents, {finding.problem: finding for finding in findings}


def spans(path, **options):
    """Each document's text and (start, end, label) triples."""
    return [(document.text, [entity[:3] for entity in document.entities]) for document in read(path, **options)[0]]


def words(path, **options):
    """The text and label of every entity in the file."""
    return [(text[start:end], label) for text, found in spans(path, **options) for start, end, label in found]


def finding(path, about, **options):
    """The one finding whose problem mentions `about`."""
    (match,) = [found for problem, found in read(path, **options)[1].items() if about in problem]
    return match
