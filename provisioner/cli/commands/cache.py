"""envforge cache info, verify and clean."""

from dataclasses import asdict
from typing import Annotated

import typer

from provisioner.cli import options, output
from provisioner.cli.progress import show_progress
from provisioner.system.text import format_size

cache = typer.Typer(
    rich_markup_mode=None,
    help="Show, check, prune or empty the cache of packages.\n\nExample: envforge cache info",
)


@cache.command()
def info(as_json: options.Json = False) -> None:
    """Show where the cache is and how large.

    Example: envforge cache info
    """
    from provisioner.store import upkeep
    from provisioner.system.locations import cache_location

    usage = upkeep.measure()
    if as_json:
        output.emit_json(path=str(cache_location()), **asdict(usage), unproven=[])
        return
    output.line(str(cache_location()))
    output.line(f"  {usage.downloads} downloads and {usage.unpacked} unpacked packages")
    shared = format_size(usage.size - usage.freeable)
    output.line(f"  {format_size(usage.size)}, of which {shared} is shared with environments")


@cache.command()
def verify(as_json: options.Json = False) -> None:
    """Hash every cached file, and discard what is damaged.

    Example: envforge cache verify
    """
    from provisioner.store import upkeep

    checked, damaged = upkeep.verify()
    if as_json:
        output.emit_json(checked=checked, damaged=damaged)
    else:
        for name in damaged:
            output.line(f"damaged, and discarded: {name}")
        output.line(f"{checked - len(damaged)} of {checked} entries are whole.")
        if damaged:
            output.paragraph("An environment may share the damage; `envforge doctor PATH` tells.")
    if damaged:
        raise typer.Exit(1)


@cache.command()
def prune(
    keep_days: Annotated[
        int, typer.Option(metavar="N", min=0, max=10**5, help="Keep what was used this lately.")
    ] = 0,
    as_json: options.Json = False,
) -> None:
    """Free what no environment uses, and the downloads that are unpacked.

    Example: envforge cache prune --keep-days 30
    """
    from provisioner.store import pruning

    with show_progress() as progress:
        freed = pruning.prune(keep_days, progress)
    if as_json:
        output.emit_json(freed=freed)
    else:
        output.line(f"Freed {format_size(freed)}.")


@cache.command()
def clean(as_json: options.Json = False) -> None:
    """Empty the cache. Environments keep working.

    Example: envforge cache clean
    """
    from provisioner.store import upkeep

    freed = upkeep.clean()
    if as_json:
        output.emit_json(freed=freed, unproven=[])  # JSON never loses a field
    else:
        output.line(f"Freed {format_size(freed)}.")
