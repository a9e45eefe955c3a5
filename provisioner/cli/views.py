"""What several commands show."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from provisioner.cli import output

if TYPE_CHECKING:
    from provisioner.doctor.findings import Diagnosis
    from provisioner.lockfile.lock import Lock
    from provisioner.model.plan import Note, Plan

_STACK = ("python", "cuda", "as_of")
_FITS = {"native": "native kernels", "jit": "compiled at first use", "unknown": "fit unknown"}


def show_plan(
    plan: "Plan", lock: "Lock | None" = None, *, with_packages: bool = True, err: bool = False
) -> None:
    output.line(plan.summary, colour="blue", err=err)
    for gpu in plan.gpus:
        named = gpu.compute_capability and not gpu.name.endswith(str(gpu.compute_capability))
        capability = f" ({gpu.compute_capability})" if named else ""
        output.line(f"  GPU: {gpu.name}{capability}, {_FITS[gpu.fit]}", err=err)
    if plan.minimum_driver:
        output.line(f"  Driver: {plan.minimum_driver} or newer", err=err)
    notes = (*plan.notes, *(lock.notes if lock else ()))
    if not with_packages:  # the caller says what becomes of each
        notes = tuple(
            e
            for e in notes
            if not e.changes or e.changes[0].name in (plan.framework.module, *_STACK)
        )
    elif packages := lock.user_packages if lock else plan.packages:
        output.paragraph(", ".join(packages), label="  Your packages: ", indent=4, err=err)
    for note in notes:
        if not note.is_warning:
            output.paragraph(str(note), label="  - ", indent=4, err=err)
    show_warnings(notes, err=err)


def show_written(shared: Path | None) -> None:
    if shared:
        output.line(f"Wrote {output.typed_path(shared)}; commit it to share these versions.")


def show_warnings(notes: Iterable["Note"], *, err: bool = False) -> None:
    for note in notes:
        if note.is_warning:
            output.paragraph(str(note), label="warning: ", colour="yellow", err=err)


def show_diagnosis(diagnosis: "Diagnosis", *, with_fixes: bool = True) -> None:
    for finding in diagnosis.findings:
        output.line(f"{finding.code} ({finding.confidence})", colour="red")
        output.paragraph(finding.summary, indent=2)
        for quote in finding.evidence:
            output.paragraph(quote, label="  > ", indent=4)
        for step in finding.fix.splitlines() if with_fixes else ():
            if step.startswith(" "):
                output.line(f"  {step}")
            else:
                output.paragraph(step, indent=2)
        output.line()
    for note in diagnosis.notes:
        output.paragraph(note.summary, label="note: ", colour="cyan")
