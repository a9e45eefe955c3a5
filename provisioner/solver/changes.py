"""The notes for a package that solving moved or left out.

Lock format 1 knows each kind by its sentence, so the cause goes only into what is shown.
"""

from packaging.requirements import Requirement

from provisioner.compat.plan import WHY_LEFT_OUT, Change, Note, NoteKind
from provisioner.compat.requirements import pin_of


def move_note(wanted: Requirement, version: str, cause: str) -> Note:
    change = Change(wanted.name, cause, pin_of(wanted) or str(wanted.specifier), version)
    move = f"{wanted.name} moves from {change.before} to {version}"
    text, shown = f"{move}, to fit the rest.", f"{move}: {cause}."
    return Note(NoteKind.MOVED, text, wanted.name, shown, (change,))


def omission_note(name: str, kind: NoteKind, cause: str) -> Note:
    text, shown = f"Left out {name}: {WHY_LEFT_OUT[kind]}.", f"Left out {name}: {cause}."
    return Note(kind, text, name, shown, (Change(name, cause),))
