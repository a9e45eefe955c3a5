"""envforge lock, dockerfile, export and pack, which write a stack to files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from provisioner.cli import options, output, schema, views
from provisioner.cli.progress import open_session
from provisioner.system.text import format_size

if TYPE_CHECKING:
    from provisioner.exports.formats import ExportOptions
    from provisioner.workflows.selection import Selection

File = Annotated[Path, Option("-o", "--output", metavar="FILE", help="Where to write.")]
Force = Annotated[bool, Option("--force", help="Overwrite files that were edited.")]


@options.with_selection
def lock(
    selection: "Selection", path: File = Path("envforge.lock"), as_json: options.Json = False
) -> None:
    """Write every package and its hash to a lock file.

    With no options, it brings the lock of the project in this folder up to date.

    Example: envforge lock --tf 2.6 --with pandas
    """
    from provisioner.workflows.lock import write_lock

    with output.text_apart_from(path, as_json):
        with open_session() as session:
            written = write_lock(selection, path, session)
        if as_json:
            output.emit_json(schema.solved(written), path=str(path.absolute()))
        else:
            views.show_plan(written.plan, written)
            output.line(f"\nWrote {len(written.packages)} packages to {path}")


@options.with_selection
def dockerfile(
    selection: "Selection",
    lock: options.LockPath = None,
    path: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="Default: ./tf-2.6-image.")
    ] = None,
    base_image: options.BaseImage = None,
    copy: options.Copy = None,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Write a folder that plain `docker build` turns into an image.

    Example: envforge dockerfile --tf 2.6 -o docker
    """
    from provisioner.exports.formats import ExportOptions

    wanted = ExportOptions("dockerfile", path, base_image, force=force, copied=tuple(copy or ()))
    _export(selection, lock, wanted, as_json)


def _formats() -> list[str]:
    from provisioner.exports.formats import FORMATS

    return list(FORMATS)


@options.with_selection
def export(
    selection: "Selection",
    format_name: Annotated[
        str,
        Option(
            "--format",
            metavar="FORMAT",
            help="environment, conda-lock, requirements, devcontainer, apptainer, "
            "kubernetes or slurm.",
            autocompletion=_formats,
        ),
    ],
    lock: options.LockPath = None,
    path: Annotated[
        Path | None, Option("-o", "--output", metavar="PATH", help="Default: the usual name.")
    ] = None,
    base_image: options.BaseImage = None,
    image: Annotated[
        str | None, Option(metavar="REF", help="The image that a cluster job verifies.")
    ] = None,
    prefix: Annotated[
        Path | None, Option(metavar="PATH", help="The environment that a Slurm job verifies.")
    ] = None,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Write the stack in another tool's format.

    Example: envforge export --tf 2.6 --format conda-lock
    """
    from provisioner.exports.formats import ExportOptions

    options.refuse_together({"--image": image, "--prefix": prefix})
    wanted = ExportOptions(format_name, path, base_image, force=force, image=image, prefix=prefix)
    _export(selection, lock, wanted, as_json)


def _export(
    selection: "Selection", lock: Path | None, wanted: "ExportOptions", as_json: bool
) -> None:
    from provisioner.workflows import export as workflow

    with output.text_apart_from(wanted.path, as_json):
        with open_session() as session:
            done = workflow.export(selection, lock, wanted, session)
        if as_json:
            output.emit_json(
                schema.plan(done.plan, done.lock),
                path=str(done.path.absolute()),
                files=[str(file.absolute()) for file in done.files],
                notes=done.export.notes,
            )
            return
        views.show_plan(done.plan, done.lock)
        output.line(f"\nWrote {done.path}. To use it:\n  {done.export.command}")
        for note in done.export.notes:
            output.paragraph(note, label="note: ", colour="cyan")


@options.with_selection
def pack(
    selection: "Selection", path: File, lock: options.LockPath = None, as_json: options.Json = False
) -> None:
    """Write one file that builds with no network.

    Example: envforge pack --tf 2.6 --gpu A100 -o tf-2.6.pack
    """
    from provisioner.system.quoting import quote
    from provisioner.workflows.pack import write_pack
    from provisioner.workflows.recipe import choose_recipe

    with output.text_apart_from(path, as_json):
        with open_session() as session:
            packed, size = write_pack(choose_recipe(selection, lock, session), path, session)
        if as_json:
            output.emit_json(schema.solved(packed), path=str(path.absolute()), size=size)
            return
        views.show_plan(packed.plan, packed)
        output.line(f"\nWrote {path} ({format_size(size)}). On the other machine:")
        output.line(f"  envforge create --lock {quote(path.name)}")
