"""A refusal that knows which options would work instead."""

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.requirements import Requirement

from provisioner.errors import NothingFitsError


@dataclass(frozen=True, kw_only=True)
class Remedy:
    """Changes to the options of the command that was refused."""

    tensorflow: str | None = None
    python: str | None = None
    cpu: bool = False
    without_date: bool = False
    requirements: tuple[Requirement, ...] = ()  # each takes the place of its namesake
    dropped: frozenset[str] = frozenset()
    replaces_files: bool = False  # no option takes a line out of a file, so all are spelled out


class RemediableError(NothingFitsError):
    def __init__(
        self,
        code: str,
        message: str,
        remedy: Remedy,
        hints: Iterable[str] = (),
        alternatives: Iterable[str] = (),
    ) -> None:
        super().__init__(code, message, hints, alternatives)
        self.remedy = remedy
