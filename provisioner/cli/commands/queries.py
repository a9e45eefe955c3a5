"""envforge detect, matrix and resolve, which build and solve nothing."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from provisioner.cli import options, output, schema, views
from provisioner.matrix.framework import FRAMEWORKS

if TYPE_CHECKING:
    from provisioner.workflows.selection import Selection

_MARKS = {
    "native": "yes",
    "jit": "yes, slow first run",
    "unknown": "unknown",
    "gpu-too-new": "no: GPU too new",
    "gpu-too-old": "no: GPU too old",
    "driver-too-old": "no: driver too old",
    "windows-gpu-unsupported": "no: use WSL2",
    "platform-unsupported": "no CUDA build",
}


def detect(as_json: options.Json = False) -> None:
    """Show this machine's GPUs and driver.

    Example: envforge detect --json
    """
    from provisioner.host import detection
    from provisioner.matrix.files import load_matrix
    from provisioner.system.machine import host_platform

    found = detection.detect(load_matrix())
    if as_json:
        output.emit_json(platform=str(host_platform()), **asdict(found), problem=found.problem)
        return
    if found.driver_version:
        output.line(f"Driver {found.driver_version}")
    for gpu in found.gpus:
        facts = [gpu.name, f"compute capability {gpu.compute_capability or 'unknown'}"]
        facts += [f"{gpu.memory_mib} MiB"] if gpu.memory_mib else []
        facts += [f"{len(gpu.mig_uuids)} MIG instances"] if gpu.mig_uuids else []
        facts += [] if gpu.visible else ["hidden by CUDA_VISIBLE_DEVICES"]
        output.paragraph(", ".join(facts), label=f"GPU {gpu.index}: ")
    if found.problem:
        output.paragraph(found.problem)
    elif not found.gpus:
        output.paragraph("No NVIDIA GPU found. To plan for another machine, use --gpu NAME.")


@options.with_target
def matrix(
    selection: "Selection",
    torch: Annotated[bool, Option("--torch", help="List PyTorch's.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the releases, and which of them fit a GPU.

    Example: envforge matrix --gpu "RTX 4090"
    """
    from provisioner.matrix.files import load_matrix
    from provisioner.matrix.releases import OFFICIAL
    from provisioner.resolver.survey import survey
    from provisioner.workflows.selection import find_target

    known = load_matrix(FRAMEWORKS["pytorch"] if torch else None)
    target, own = find_target(known, selection), known.framework
    rows = survey(known, target)
    if as_json:
        output.emit_json(releases=[{own.module: row.version, **asdict(row)} for row in rows])
        return
    if target.gpus:
        output.paragraph(f"For {' and '.join(map(str, target.gpus))}:")
    is_judged = any(row.fit for row in rows)
    heading = [own.title, "Python", "CUDA", "cuDNN", "Driver", "Fits" if is_judged else ""]
    cells = [
        [
            row.patch
            + (f"+{row.build}" if row.build != OFFICIAL else "")
            + " *" * (not row.buildable),
            "-".join(dict.fromkeys(row.pythons[:1] + row.pythons[-1:])),
            row.cuda,
            row.cudnn,
            row.minimum_driver,
            _MARKS.get(row.fit, "no") if row.fit else "",
        ]
        for row in rows
    ]
    output.table([heading, *cells])
    output.line()
    if not all(row.buildable for row in rows):
        output.line("* Its CUDA is not packaged, so it needs --cuda-from or --cpu.")
    if any(row.build != OFFICIAL for row in rows):
        output.line(f"A build after a + comes from {own}'s own index.")
    if not target.gpus:
        output.line("Add --gpu NAME to see which releases fit a GPU.")


@options.with_selection
def resolve(selection: "Selection", as_json: options.Json = False) -> None:
    """Show the stack that fits, without solving.

    It uses the network only to read a tool that --with names alone.

    Example: envforge resolve --tf 2.10 --gpu "RTX 4090"
    """
    from provisioner.workflows.selection import resolve_selection

    resolution = resolve_selection(selection, must_build=False)
    if as_json:
        output.emit_json(schema.plan(resolution.plan, as_of=resolution.request.as_of))
    else:
        views.show_plan(resolution.plan)
