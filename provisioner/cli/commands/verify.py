"""envforge verify."""

import math
from typing import Annotated

from typer import Option

from provisioner.cli import options, output, schema
from provisioner.cli.progress import show_progress
from provisioner.errors import InputError


def verify(
    path: options.Here = None,
    image: Annotated[
        str | None, Option(metavar="TAG", help="Check any Docker image with TensorFlow in it.")
    ] = None,
    require_gpu: options.RequireGpu = False,
    check: options.CheckCommand = None,
    timeout: Annotated[
        float | None,
        Option(metavar="SECONDS", min=0.1, max=1e6, help="For each stage. Default: 1800."),
    ] = None,
    launcher: Annotated[
        str | None,
        Option(metavar="COMMAND", help="Check a cluster's nodes: 'srun -N4 --gres=gpu:1'."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Check an environment's CUDA libraries, TensorFlow and GPUs.

    Example: envforge verify ./tf-2.6 --require-gpu
    """
    from provisioner.cli import reports
    from provisioner.prefix.discovery import named_or_here
    from provisioner.verification.probe import DEFAULT_TIMEOUT, ProbeOptions, lock_in
    from provisioner.workflows import verify as workflow

    if timeout is not None and math.isnan(timeout):  # it passes any range
        raise InputError("bad-usage", "--timeout is not a number.", ["give seconds, such as 600"])
    probe = ProbeOptions(require_gpu=require_gpu, command=check, timeout=timeout or DEFAULT_TIMEOUT)
    options.refuse_together({"PATH": path, "--image": image})
    options.refuse_together({"--launcher": launcher, "--image": image})
    prefix = named_or_here(path) if image is None else None
    with show_progress() as progress:
        if prefix is None:
            from provisioner.workflows.image import verify_image

            report = verify_image(str(image), probe, progress)
        elif launcher is not None:
            report = workflow.verify_on_nodes(prefix, launcher, probe, progress)
        else:
            report = workflow.verify(prefix, probe, progress)
    lock = lock_in(prefix) if prefix else None
    if as_json:
        output.emit_json(schema.report(report, lock))
    else:
        reports.show_verdict(report, lock, brief=False)
    reports.exit_on_failure(report)
