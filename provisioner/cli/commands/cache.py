"""envforge cache info, verify and clean."""

from dataclasses import asdict
from pathlib import Path

import typer

from provisioner.cli import options, output
from provisioner.system.text import format_size

cache = typer.Typer(
    rich_markup_mode=None,
    help="Show, check or empty the cache of packages.\n\nExample: envforge cache info",
)


@cache.command()
def info(as_json: options.Json = False) -> None:
    """Show where the cache is and how large.

    Example: envforge cache info
    """
    from provisioner.store import upkeep
    from provisioner.system.locations import cache_location

    usage, unproven = upkeep.measure()
    if as_json:
        fields = {"path": str(cache_location()), **asdict(usage)}
        output.emit_json({**fields, "unproven": list(map(str, unproven))})
        return
    output.line(str(cache_location()))
    output.line(f"  {usage.downloads} downloads and {usage.unpacked} unpacked packages")
    shared = format_size(usage.size - usage.freeable)
    output.line(f"  {format_size(usage.size)}, of which {shared} is shared with environments")
    _show_unproven(unproven)


@cache.command()
def verify(as_json: options.Json = False) -> None:
    """Hash every cached file, and discard what is damaged.

    Example: envforge cache verify
    """
    from provisioner.store import upkeep

    checked, damaged = upkeep.verify()
    if as_json:
        output.emit_json({"checked": checked, "damaged": damaged})
    else:
        for name in damaged:
            output.line(f"damaged, and discarded: {name}")
        output.line(f"{checked - len(damaged)} of {checked} entries are whole.")
        if damaged:
            output.paragraph("An environment may share the damage; `envforge doctor PATH` tells.")
    if damaged:
        raise typer.Exit(1)


@cache.command()
def clean(as_json: options.Json = False) -> None:
    """Empty the cache. Environments keep working.

    Example: envforge cache clean
    """
    from provisioner.store import upkeep

    freed, unproven = upkeep.clean()
    if as_json:
        output.emit_json({"freed": freed, "unproven": list(map(str, unproven))})
    else:
        output.line(f"Freed {format_size(freed)}.")
        _show_unproven(unproven)


def _show_unproven(paths: list[Path]) -> None:
    if paths:
        output.paragraph(
            "envforge 0.1.0 may have left these, but no record says so. "
            "They are no longer used: delete those that are not yours:"
        )
    for path in paths:
        output.line(f"  {output.typed_path(path)}")
