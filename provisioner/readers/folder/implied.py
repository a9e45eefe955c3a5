"""What the names in a project's code need, by matrices/implied.toml."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from provisioner.matrix.framework import Framework
from provisioner.model.constraint import Constraint, Purpose, Reading
from provisioner.model.evidence import Effect, Fact, Role, Topic
from provisioner.readers.folder.layout import Part
from provisioner.readers.lists.constraints import constraint_of
from provisioner.readers.lists.scanner import Need
from provisioner.readers.lists.specs import conda_entry, pip_entry
from provisioner.requirements import overlap
from provisioner.system.locations import read_data


def _prefixes(parts: Sequence[Part]) -> Iterator[tuple[str, str]]:
    """Each name's leading parts, and each of the scanner's signs, with its place."""
    for script in (each.script for each in parts if each.role <= Role.OTHER):
        yield from ((sign, script.where(line)) for sign, line in script.scan.signs.items())
        for use in (each for each in script.scan.names if each.need is not Need.OPTIONAL):
            words = use.name.removeprefix("tensorflow.").removeprefix("python.").split(".")
            for count in range(2, len(words) + 1):
                yield ".".join(words[:count]), script.where(use.line)


def implied(framework: Framework, parts: Sequence[Part], listed: Sequence[Constraint]) -> Reading:
    """A version that a list gives stands."""
    modules = {name.partition(".")[0] for part in parts for name in part.script.scan.modules}
    places = dict(reversed(list(_prefixes(parts))))
    constraints, facts, rows = [], [], read_data("implied")["need"]
    for row in (e for e in rows if e.get("of", framework.name) == framework.name):
        name = next((each for each in row["names"] if each in places), None)
        is_cancelled = not places.keys().isdisjoint(row.get("unless", ()))
        if name is None or is_cancelled or not modules >= {*row.get("beside", ())}:
            continue
        subject, where, before = row.get("subject", name), places[name], row.get("before")
        entries = [pip_entry(each, where) for each in row["requires"]]
        entries = [
            replace(e, is_snapshot=bool(e.pin or not e.requirement.specifier)) for e in entries
        ]
        entries += [conda_entry(each, where) for each in row.get("programs", ())]
        for need in (constraint_of(each, Topic.CODE) for each in entries):
            own = [e for e in listed if e.name == need.name and e.is_conda == need.is_conda]
            versioned = [each for each in own if each.requirement.specifier]
            ranges = (each.requirement.specifier for each in (need, *own))
            if before and not versioned:
                constraints.append(replace(need, before=before, wording=subject))
            elif before:
                break  # and the rest of the row goes with that version
            elif not overlap(*ranges):
                facts.append(need.fact(f"loses to {versioned[0].label}", Effect.LOST, Topic.LIST))
            elif need.requirement.specifier or all(e.purpose is Purpose.LIMIT for e in own):
                constraints.append(need)
        if not before:
            conclusion = f"needs {' and '.join(str(each.requirement) for each in entries)}"
            is_limit_only = all(each.requirement.specifier for each in entries)  # it may not bind
            effect = Effect.NOTED if is_limit_only else Effect.DECIDED
            facts.append(Fact(Topic.CODE, subject, conclusion, where, effect))
    return Reading(constraints=tuple(constraints), evidence=tuple(facts))
