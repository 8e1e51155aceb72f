"""One thing that was found, and how much a list of them should worry the reader."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Gravity = Literal["stop", "caution", "good"]

_LEVELS = ("warning", "note", "ok")
_GRAVE_TOPICS = ("skill", "leak", "overlap")


class Finding(NamedTuple):
    level: Literal["warning", "note", "ok"]
    topic: str
    message: str

    @property
    def is_grave(self) -> bool:
        """Whether predictions, or their scores, should not be relied on."""
        return self.level == "warning" and self.topic in _GRAVE_TOPICS


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: (not each.is_grave, _LEVELS.index(each.level)))


def gravity_of(findings: list[Finding]) -> Gravity:
    if any(each.is_grave for each in findings):
        return "stop"
    return "caution" if any(each.level == "warning" for each in findings) else "good"
