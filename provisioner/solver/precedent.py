"""What a solve stays close to."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field

from provisioner.lockfile.lock import Lock


@dataclass(frozen=True, kw_only=True)
class Precedent:
    lock: Lock | None = None  # its stack serves, if the plan has the same one
    is_held: bool = False  # each of its packages stays too, until a conflict names it
    versions: Mapping[str, str] = field(default_factory=dict)  # taken where they fit
    day: datetime.date | None = None  # for what is free to move, in place of the project's own

    @property
    def held(self) -> Lock | None:
        return self.lock if self.is_held else None


NO_PRECEDENT = Precedent()
