"""envforge add, remove, upgrade, sync and kernel."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from provisioner.cli import options, output, schema, views
from provisioner.cli.amendments import amended_packages, spell_out
from provisioner.cli.output import typed_path
from provisioner.cli.progress import open_session
from provisioner.errors import InputError

if TYPE_CHECKING:
    from provisioner.changes.difference import Step
    from provisioner.model.amendment import Amendable, Amendment
    from provisioner.prefix.layout import Prefix
    from provisioner.workflows.change import ChangeOptions, Revision

DryRun = Annotated[bool, Option("--dry-run", help="Show the difference; change nothing.")]
AsOf = Annotated[
    str | None, Option("--as-of", metavar="DATE", help="Take these as they were on that day.")
]
_KEPT = " (no index is known to have it, so its files move to envforge-kept)"


def add(
    words: Annotated[
        list[str],
        Argument(
            metavar="[PATH] REQUIREMENT...", help="Packages, conda:NAME, folders or git URLs."
        ),
    ],
    as_of: AsOf = None,
    dry_run: DryRun = False,
    no_verify: options.NoVerify = False,
    check: options.CheckCommand = None,
    offline: options.Offline = False,
    as_json: options.Json = False,
) -> None:
    """Add packages to an environment and its lock. The framework and CUDA stay.

    Example: envforge add pandas 'scipy<1.8'
    """
    from provisioner.model.amendment import Amendable
    from provisioner.workflows import change

    prefix, requirements = _split(words)
    work = partial(change.add, requirements, as_of, prefix)
    try:
        _run(work, dry_run, no_verify, check, offline, as_json, is_edit=True)
    except Amendable as error:
        raise _with_command(error, words[: -len(requirements)], requirements, as_of) from None


def remove(
    words: Annotated[list[str], Argument(metavar="[PATH] NAME...", help="Packages of yours.")],
    dry_run: DryRun = False,
    no_verify: options.NoVerify = False,
    check: options.CheckCommand = None,
    offline: options.Offline = False,
    as_json: options.Json = False,
) -> None:
    """Remove packages, and what only they needed.

    Example: envforge remove pandas
    """
    from provisioner.workflows import change

    prefix, names = _split(words)
    work = partial(change.remove, names, prefix)
    _run(work, dry_run, no_verify, check, offline, as_json, is_edit=True)


def upgrade(
    words: Annotated[
        list[str] | None, Argument(metavar="[PATH] [NAME]...", help="Default: all of yours.")
    ] = None,
    as_of: AsOf = None,
    dry_run: DryRun = False,
    no_verify: options.NoVerify = False,
    check: options.CheckCommand = None,
    offline: options.Offline = False,
    as_json: options.Json = False,
) -> None:
    """Move packages to the newest that fit. The framework and CUDA stay.

    Example: envforge upgrade pandas
    """
    from provisioner.prefix.discovery import is_package_here, leading_environment
    from provisioner.workflows import change

    words = words or []
    prefix, names = leading_environment(words, len(words) if is_package_here(words) else 0)
    _run(partial(change.upgrade, names, as_of, prefix), dry_run, no_verify, check, offline, as_json)


def sync(
    path: options.Here = None,
    lock: Annotated[
        Path | None, Option("--lock", metavar="FILE", help="Default: the project's, or its own.")
    ] = None,
    locked: options.Locked = False,
    dry_run: DryRun = False,
    no_verify: options.NoVerify = False,
    check: options.CheckCommand = None,
    offline: options.Offline = False,
    as_json: options.Json = False,
) -> None:
    """Bring an environment up to the project's lists and lock, undoing changes made by hand.

    Example: envforge sync
    """
    from provisioner.prefix.discovery import named_or_here
    from provisioner.workflows import change

    options.refuse_together({"--lock": lock, "--locked": locked})
    work = partial(change.sync, lock, locked, named_or_here(path))
    _run(work, dry_run, no_verify, check, offline, as_json)


def kernel(
    path: options.Here = None,
    no_verify: options.NoVerify = False,
    offline: options.Offline = False,
    as_json: options.Json = False,
) -> None:
    """Register an environment with Jupyter, adding ipykernel if it lacks that.

    Example: envforge kernel
    """
    from provisioner.cli import reports
    from provisioner.prefix.discovery import named_or_here
    from provisioner.verification.probe import ProbeOptions
    from provisioner.workflows.change import ChangeOptions
    from provisioner.workflows.kernel import register

    prefix, checks = named_or_here(path), None if no_verify else ProbeOptions()
    with open_session(offline=offline) as session:
        wanted = ChangeOptions(session, partial(announce, err=as_json), checks)
        name, change = register(prefix, wanted)
    report = change.report if change else None
    if as_json:
        output.emit_json(schema.report(report), path=str(prefix), kernel=name)
    else:
        reports.show_verdict(report, None)
        views.show_written(change.shared if change else None)
        output.line(
            f"In Jupyter, choose the kernel {name}" if name else "No kernel was registered."
        )
    reports.exit_on_failure(report)


def _split(words: list[str]) -> "tuple[Prefix, list[str]]":
    from provisioner.prefix.discovery import leading_environment

    prefix, rest = leading_environment(words, needed=1)
    if len(words) == 1 and Path(words[0]).absolute() == prefix.path:
        raise InputError("bad-usage", "Which packages?", ["name them after the environment"])
    return prefix, list(rest)


def _with_command(
    error: "Amendable", path: list[str], typed: list[str], as_of: str | None
) -> Exception:
    def command_for(amendment: "Amendment") -> list[str]:
        day = amendment.as_of or as_of
        dated = ["--as-of", str(day)] if day else []
        return ["envforge", "add", *path, *amended_packages(typed, amendment), *dated]

    def is_ours(each: "Amendment") -> bool:
        """`add` changes its own arguments, and not the stack or the packages that are there."""
        wanted = amended_packages(typed, each)
        is_fewer = len(typed) - len(wanted) + len(each.arguments) >= len(each.without)
        return bool(wanted and is_fewer and (each.names or each.as_of))

    is_unfit = any(not amended_packages(typed, each) for each in error.amendments)
    error.amendments = tuple(filter(is_ours, error.amendments))
    if is_unfit and error.code == "requirements-conflict":
        error.hints = ("no version of it fits this stack; give it an environment of its own",)
    spell_out(error, command_for)
    return error


def _run(
    work: Callable[["ChangeOptions"], "Revision"],
    dry_run: bool,
    no_verify: bool,
    check: str | None,
    offline: bool,
    as_json: bool,
    *,
    is_edit: bool = False,
) -> None:
    from provisioner.cli import reports
    from provisioner.verification.probe import ProbeOptions
    from provisioner.workflows.change import ChangeOptions

    options.refuse_together({"--no-verify": no_verify, "--check": check})
    checks = None if no_verify else ProbeOptions(command=check)
    with open_session(offline=offline, dry_run=dry_run) as session:
        change = work(ChangeOptions(session, partial(announce, err=as_json), checks))
    if as_json:
        _emit(change)
    else:
        reports.show_verdict(change.report, change.lock)
        output.line(_ending(change, dry_run))
        views.show_written(change.shared)
        if is_edit and change.is_applied and change.lock.is_read:
            output.line("The project's lists are left as they are, and `sync` keeps this change.")
    reports.exit_on_failure(change.report)


def _describe(step: "Step") -> str:
    if step.before is None or step.after is None:
        return f"  {'+' if step.after else '-'} {step.name} {step.after or step.before}"
    is_restored = step.before == step.after
    return f"  ~ {step.name} {step.before} {'is put back' if is_restored else f'to {step.after}'}"


def announce(change: "Revision", *, err: bool) -> None:
    known = change.earlier.notes if change.earlier else ()
    views.show_warnings((each for each in change.lock.notes if each not in known), err=True)
    if steps := change.difference.steps:
        day = change.lock.as_of
        output.line(change.lock.plan.summary + (f", as of {day}" if day else ""), err=err)
    kept = {each.name for each in change.difference.irreplaceable}
    for step in steps:
        output.line(_describe(step) + (_KEPT if step.name in kept else ""), err=err)
    if change.difference.renews_originals:
        fate = "are written anew" if change.lock.runtime.originals else "go"
        output.line(f"  ~ the files of old libraries, such as tf.contrib, {fate}", err=err)
    if change.difference.needs_finishing:
        output.line("  ~ the start-up hook, activation and pip's limits are written anew", err=err)


def _ending(change: "Revision", dry_run: bool) -> str:
    path = typed_path(change.prefix.path)
    if change.is_applied:
        return f"Changed {path}" if change.difference else f"Changed only the lock of {path}"
    if change.report and change.difference:
        return f"{path} was not changed; --no-verify makes the change all the same."
    return f"{path} was not changed." if dry_run and change.difference else "Nothing to change."


def _emit(change: "Revision") -> None:
    steps, kept = change.difference.steps, change.difference.irreplaceable
    moved = [each for each in steps if each.before and each.after]
    output.emit_json(
        schema.solved(change.lock),
        schema.report(change.report, change.lock),
        path=str(change.prefix),
        lock=change.shared and str(change.shared),
        applied=change.is_applied,
        added=[{"name": e.name, "version": e.after} for e in steps if e.before is None],
        removed=[{"name": e.name, "version": e.before} for e in steps if e.after is None],
        kept=[{"name": e.name, "version": str(e.version or "unknown")} for e in kept],
        changed=[{"name": e.name, "from": e.before, "to": e.after} for e in moved],
    )
