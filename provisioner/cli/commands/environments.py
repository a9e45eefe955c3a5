"""envforge list, delete and run."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from provisioner.cli import options, output, schema
from provisioner.cli.output import typed_path
from provisioner.cli.progress import show_progress
from provisioner.errors import EnvforgeError
from provisioner.system.text import format_size

if TYPE_CHECKING:
    from provisioner.workflows.environments import Deletion, Listed

_ADVICE = {
    "moved": "a moved one works again after `envforge rebuild`",
    "missing": "`envforge delete` forgets a missing one, with its kernel and its name",
    "unfinished": "an unfinished one is being built, or needs its `envforge create` again",
}


def list_(
    path: Annotated[
        str | None, Argument(metavar="PATH", help="Show this environment's packages.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show the environments that envforge made, or the packages of one.

    Example: envforge list
    """
    from provisioner.prefix.registration import locate
    from provisioner.workflows import environments as workflow

    if path is not None:
        packages = workflow.packages(locate(path))
        if as_json:
            output.emit_json(packages=list(map(asdict, packages)))
        else:
            rows = [(each.name, each.version or "", each.layer) for each in packages]
            output.table([("Package", "Version", "Layer"), *rows])
    elif as_json:
        output.emit_json(environments=list(map(_fields, workflow.environments())))
    else:
        _show_environments(workflow.environments())


def _versions(listed: "Listed") -> dict[str, str | None]:
    versions = {name: getattr(listed.plan, name, None) for name in ("python", "cuda")}
    return {name: version and str(version) for name, version in versions.items()}


def _fields(listed: "Listed") -> dict[str, object]:
    return {
        "path": str(listed.prefix),
        "name": listed.name,
        **schema.versions({listed.plan.framework: listed.plan.version} if listed.plan else {}),
        **_versions(listed),
        "size": listed.size,
        "state": listed.standing,
        "backups": [{"path": str(path), "size": size} for path, size in listed.backups.items()],
    }


def _show_environments(found: Sequence["Listed"]) -> None:
    from provisioner.prefix.registration import meanings

    if not found:
        output.line("There is none yet. To make one: envforge create --tf 2.6")
        return
    rows = [["Environment", "Framework", "Python", "CUDA", "Size", "State"]]
    for each in found:
        versions = [e or "-" for e in (each.plan and each.plan.title, *_versions(each).values())]
        is_named = each.name and meanings(each.name) == [each.prefix]
        label = str(each.name) if is_named else typed_path(each.prefix.path)
        rows.append([label, *versions, format_size(each.size) if each.size else "-", each.standing])
        for backup, size in each.backups.items():
            rows.append([f"  {typed_path(backup)}", "", "", "", format_size(size), "backup"])
    output.table(rows)
    for standing in sorted({str(each.standing) for each in found} & _ADVICE.keys()):
        output.paragraph(_ADVICE[standing], label="hint: ", colour="cyan")


def delete(
    path: options.Environment,
    backups: Annotated[bool, Option("--backups", help="Delete only its backups.")] = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Delete an environment, with its kernel and its name. Your own files stay.

    Example: envforge delete ./tf-2.6
    """
    from provisioner.workflows import environments as workflow

    def confirm(folders: Sequence[Path]) -> None:
        if not yes:
            question = f"Delete {', '.join(map(typed_path, folders))}?"
            output.ask(question, doing="Deleting", hint="add --yes", as_json=as_json)

    work = workflow.delete_backups if backups else workflow.delete
    with show_progress() as progress:
        done = work(workflow.only_meaning(path), confirm, progress)
    if as_json:
        output.emit_json(
            deleted=list(map(str, done.folders)),
            kernels=done.kernels,
            left=list(map(str, done.left)),
            backups=list(map(str, done.backups)),
        )
    else:
        _show_deletion(done)


def _show_deletion(done: "Deletion") -> None:
    kernels = [f"the kernel {name}" for name in done.kernels]
    output.line(f"Deleted {', '.join([*map(typed_path, done.folders), *kernels])}")
    if done.left:
        output.line(f"These may be yours, and are left ({len(done.left)}):")
    output.first_few(list(map(typed_path, done.left)))
    if done.backups:
        command = f"envforge delete {typed_path(done.folders[0])} --backups"
        output.line(f"Its backups stay; to delete them: {command}")


def run(
    context: Context,
    words: Annotated[
        list[str],
        Argument(
            metavar="[PATH] [--] COMMAND...", help="By default in this project's environment."
        ),
    ],
) -> None:
    """Run a command in an environment, without activating it.

    Example: envforge run python train.py --epochs 3
    """
    from provisioner.prefix.discovery import is_behind
    from provisioner.prefix.replacement import require_environment
    from provisioner.system import processes

    prefix, command = options.command_in(words, context)
    require_environment(prefix)
    if is_behind(prefix):
        text = "The project's lock has changed; `envforge sync` brings this environment up to it."
        output.paragraph(text, label="warning: ", colour="yellow", err=True)
    try:
        processes.become(command, prefix.activated(os.environ))
    except (OSError, ValueError) as problem:
        reason = getattr(problem, "strerror", problem)
        hint = f"check the name; the environment's programs are in {prefix.scripts}"
        error = EnvforgeError("command-failed", f"Cannot run {command[0]}: {reason}.", [hint])
        error.exit_code = 126 if isinstance(problem, PermissionError) else 127  # as in a shell
        raise error from None
