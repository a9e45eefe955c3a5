"""Plans and reports as JSON. Each field is named here, so that the model can grow freely."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from provisioner.matrix.framework import FRAMEWORKS, Framework

if TYPE_CHECKING:
    from provisioner.lockfile.lock import Lock
    from provisioner.model.plan import Change, Plan
    from provisioner.verification.report import Report


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def versions(found: "Mapping[Framework, object]") -> dict[str, str | None]:
    """The first is the plan's own. Each framework has a field, which is null where it is absent."""
    own, version = next(iter(found.items()), (None, None))
    each_one = {each.module: _text(found.get(each)) for each in FRAMEWORKS.values()}
    return {"framework": own.name if own else None, "version": _text(version), **each_one}


def moves(changes: Sequence["Change"]) -> list[dict[str, object]]:
    return [{"name": e.name, "from": e.before, "to": e.after, "reason": e.reason} for e in changes]


def _changes(changes: Sequence["Change"]) -> dict[str, object]:
    return {
        "moved": moves([each for each in changes if each.before is not None]),
        "left_out": [
            {"name": each.name, "reason": each.reason} for each in changes if each.before is None
        ],
    }


def plan(plan: "Plan", lock: "Lock | None" = None, as_of: object = None) -> dict[str, object]:
    notes = (*plan.notes, *(lock.notes if lock else ()))
    changes = lock.changes() if lock else [each for note in notes for each in note.changes]
    fields = {
        **versions(lock.frameworks if lock else {plan.framework: plan.version}),
        "distribution": plan.distribution,
        "python": str(plan.python),
        "cuda": _text(plan.cuda),
        "cudnn": _text(plan.cudnn),
        "platform": str(plan.platform),
        "minimum_driver": plan.minimum_driver,
        "gpus": [
            {"name": gpu.name, "compute_capability": _text(gpu.compute_capability), "fit": gpu.fit}
            for gpu in plan.gpus
        ],
        "packages": lock.user_packages if lock else plan.packages,
        "build": plan.route.build,
        "tf1": plan.route.tf1,
        "keras2": plan.route.keras2,
        "cuda_from": plan.route.cuda.roots if plan.route.cuda else [],
        "repairs": [{"name": each.name, "reason": each.reason} for each in plan.repairs],
        "as_of": _text(lock.as_of if lock else as_of),
        **_changes(changes),
        "evidence": [
            {
                "topic": each.topic,
                "subject": each.subject,
                "where": each.where,
                "outcome": each.effect,
                "text": each.text,
            }
            for each in plan.evidence
        ],
        "reasons": [str(note) for note in notes if not note.is_warning],
        "warnings": [str(note) for note in notes if note.is_warning],
    }
    return {"plan": fields}


def solved(lock: "Lock") -> dict[str, object]:
    return plan(lock.plan, lock)


def report(report: "Report | None", lock: "Lock | None" = None) -> dict[str, object]:
    explained = report.diagnosis.to_json() if report and report.has_failed else {}
    departures = _changes(lock.departures if lock else ())
    return {"report": report and {**report.to_json(), **departures}, **explained}
