"""How input faults reach the user: an error that stops the work, or findings that are counted and shown."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from hf_crf_ner.data.terminal import printable

MAX_PLACES = 100  # kept for each finding, so that memory stays flat
SHOWN_PLACES = 5

Severity = Literal["serious", "note"]
logger = logging.getLogger("hf_crf_ner")


class InputError(ValueError):
    """Bad data or options. The message is one line: the place, the cause and the fix."""


@dataclass
class Finding:
    problem: str
    advice: str
    severity: Severity
    count: int = 0
    places: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        more = f"; and {self.count - SHOWN_PLACES:,} more" if self.count > SHOWN_PLACES else ""
        places = printable("; ".join(self.places[:SHOWN_PLACES]))
        return f"{self.problem}: {self.count:,} ({places}{more}). {self.advice}"


class Findings:
    """Everything that was repaired or left out, by kind. With `strict`, a serious finding is an error."""

    def __init__(self, strict: bool = False) -> None:
        self.strict = strict
        self._by_problem: dict[str, Finding] = {}

    def add(self, problem: str, place: str, advice: str, severity: Severity = "serious") -> None:
        """Count one case. `problem` names the kind and what was done about it; details belong in `place`."""
        if self.strict and severity == "serious":
            raise InputError(f"{place}: {problem}. {advice} (--strict makes this an error.)")
        finding = self._by_problem.setdefault(problem, Finding(problem, advice, severity))
        finding.count += 1
        if len(finding.places) < MAX_PLACES:
            finding.places.append(place)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._by_problem.values())

    def log(self) -> None:
        for finding in self:
            logger.warning("%s", finding)
