"""Plain help, with a long list of options under headings."""

from typing import Any

from typer.core import TyperCommand

STACK, MACHINE, PACKAGES = "What to build", "The machine to plan for", "Your packages"
ROUTES, PLACE, CHECKS = "Old code on a new card", "Where it goes", "Checks"
_ORDER = ("Arguments", STACK, PACKAGES, MACHINE, ROUTES, PLACE, CHECKS, "Options")


class GroupedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {title: [] for title in _ORDER}
        for each in self.get_params(ctx):
            if record := each.get_help_record(ctx):
                usual = "Arguments" if each.param_type_name == "argument" else "Options"
                groups[getattr(each, "rich_help_panel", None) or usual].append(record)
        for title in filter(groups.get, groups):
            with formatter.section(title):
                formatter.write_dl(groups[title])
