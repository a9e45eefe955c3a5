"""envforge doctor."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from provisioner.cli import options, output, views


def doctor(
    path: Annotated[
        Path | None, Argument(metavar="PATH", help="An environment. Default: just this machine.")
    ] = None,
    log: Annotated[
        str | None, Option(metavar="FILE", help="A program's output; - reads standard input.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find the cause of an error, and its fix. Changes nothing.

    Example: python train.py 2>&1 | envforge doctor --log -
    """
    from provisioner.workflows.diagnose import diagnose

    diagnosis = diagnose(path, log)
    if as_json:
        output.emit_json(diagnosis.to_json())
    else:
        if not diagnosis.findings:
            if path:
                output.paragraph("No fault found in its files. `envforge verify` also runs it.")
            elif log is not None:
                output.paragraph("This log shows no fault of the environment that envforge knows.")
            else:
                output.paragraph("No fault found on this machine. Give a PATH or --log for more.")
        views.show_diagnosis(diagnosis)
    if diagnosis.findings:
        raise Exit(1)
