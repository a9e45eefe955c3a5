"""envforge create."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from provisioner.cli import options, output, schema, views
from provisioner.cli.commands.change import announce
from provisioner.cli.help import PLACE
from provisioner.cli.output import typed_path
from provisioner.cli.progress import open_session
from provisioner.errors import InputError

if TYPE_CHECKING:
    from provisioner.workflows.create import Creation
    from provisioner.workflows.image import ImageCreation
    from provisioner.workflows.selection import Selection


@options.with_selection
def create(
    selection: "Selection",
    path: Annotated[
        Path | None, Argument(metavar="PATH", help="Default: ./tf-2.6 for TensorFlow 2.6.")
    ] = None,
    lock: options.LockPath = None,
    locked: options.Locked = False,
    no_verify: options.NoVerify = False,
    require_gpu: options.RequireGpu = False,
    check: options.CheckCommand = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan; build nothing.")] = False,
    offline: options.Offline = False,
    name: Annotated[
        str | None,
        Option(
            "--name",
            metavar="NAME",
            help="Put it where `conda activate NAME` looks.",
            rich_help_panel=PLACE,
        ),
    ] = None,
    kernel: Annotated[
        bool, Option("--kernel", help="Register it as a Jupyter kernel.", rich_help_panel=PLACE)
    ] = False,
    image: Annotated[
        str | None,
        Option(
            metavar="TAG", help="Build a Docker image instead of a folder.", rich_help_panel=PLACE
        ),
    ] = None,
    base_image: options.BaseImage = None,
    network: Annotated[
        str | None,
        Option(
            metavar="MODE", help="The image build's network, such as host.", rich_help_panel=PLACE
        ),
    ] = None,
    copy: options.Copy = None,
    as_json: options.Json = False,
) -> None:
    """Build an environment and prove that it works.

    With no --tf, -r or --lock, it builds the project in this folder and keeps its envforge.lock.
    Outside a project, it goes by the tool of --with.

    Example: envforge create --tf 2.6 --with pandas
    """
    from provisioner.cli import reports
    from provisioner.verification.probe import ProbeOptions
    from provisioner.workflows import create as workflow
    from provisioner.workflows.recipe import given_lock

    options.refuse_together({"--no-verify": no_verify, "--require-gpu": require_gpu})
    options.refuse_together({"--no-verify": no_verify, "--check": check})
    options.refuse_together({"PATH": path, "--name": name, "--image": image})
    options.refuse_together({"--lock": lock, "--locked": locked})
    options.refuse_together({"--kernel": kernel, "--image": image})
    for option, value in {"--base-image": base_image, "--network": network, "--copy": copy}.items():
        if image is None and value is not None:
            raise InputError("bad-usage", f"{option} goes with --image.", ["add --image"])
    place = workflow.Destination(path=path, name=name, kernel=kernel) if image is None else None
    selection = selection if image is None else selection.for_image(base_image)
    probe = None if no_verify else ProbeOptions(require_gpu=require_gpu, command=check)
    with open_session(offline=offline, dry_run=dry_run) as session:
        order = workflow.order_for(selection, lock, place, session, is_locked=locked)
    recipe, given = order.recipe, given_lock(order.recipe)
    shown = given.notes if given else ()
    views.show_plan(recipe.plan, given, err=as_json or not dry_run)
    made: Creation | ImageCreation
    with open_session(offline=offline, dry_run=dry_run) as session:
        if image is None:
            made = workflow.create(order, session, probe, partial(announce, err=True))
        else:
            from provisioner.workflows.image import ImageOptions, create_image

            wanted = ImageOptions(image, base_image, network, tuple(copy or ()))
            made = create_image(recipe, wanted, session, probe)
    views.show_warnings([each for each in made.lock.notes if each not in shown], err=True)
    if isinstance(made, workflow.Creation):
        fields = {"path": str(made.prefix), "built": made.was_built, "kernel": made.kernel}
        fields["lock"] = made.shared and str(made.shared)
        show = partial(_show_creation, made, name, dry_run)
    else:
        fields = {"image": image if made.is_tagged else None, "image_id": made.image_id}
        show = partial(_show_image, str(image), made)
    if as_json:
        output.emit_json(schema.solved(made.lock), fields, schema.report(made.report, made.lock))
    else:
        reports.show_verdict(made.report, made.lock)
        show()
    reports.exit_on_failure(made.report)


def _show_image(tag: str, built: "ImageCreation") -> None:
    if built.image_id is None:
        output.line(f"Nothing was built. The image would be {tag}")
    elif built.is_tagged:
        gpus = "--gpus all " if built.lock.plan.cuda else ""
        output.line(f"\nCreated {tag}{'' if built.report else ' (not verified)'}")
        output.line(f"  run it:  docker run --rm -it {gpus}{tag}")
    else:
        output.line(f"The tag {tag} was not moved. The image is {built.image_id[7:19]}.")


def _show_creation(made: "Creation", name: str | None, dry_run: bool) -> None:
    prefix, path = made.prefix, typed_path(made.prefix.path)
    if dry_run:
        output.line(f"Nothing was built. The environment would be {path}")
        return
    views.show_written(made.shared)
    if made.report and made.report.has_failed:
        output.line(f"The environment is at {path}")
        return
    state = "Created" if made.was_built else "Changed" if made.was_changed else "Already there:"
    output.line(f"\n{state} {path}{'' if made.report else ' (not verified)'}")
    python = typed_path(prefix.interpreter)
    if prefix.platform.is_windows:
        python = prefix.python_command if python.startswith('"') else python
        output.line(f"  in cmd.exe:   {typed_path(prefix.activation_script)}")
        output.line(f"  PowerShell:   & {typed_path(prefix.scripts / 'Activate.ps1')}")
    else:
        output.line(f"  activate it:  source {typed_path(prefix.activation_script)}")
    output.line(f"  with conda:   conda activate {name or path}")
    output.line(f"  or just run:  {'envforge run python' if made.lock.follows else python}")
    if made.kernel:
        output.line(f"  in Jupyter:   choose the kernel {made.kernel}")
