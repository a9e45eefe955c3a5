"""Spells a refusal's amendments out as the commands that the user can run next."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from typer import Context

from provisioner.errors import redact
from provisioner.matrix.framework import FRAMEWORKS

if TYPE_CHECKING:
    from provisioner.model.amendment import Amendable, Amendment


def spell_out(error: "Amendable", command_for: Callable[["Amendment"], Sequence[str]]) -> None:
    from provisioner.system import quoting

    def hint(each: "Amendment") -> str:
        dropped = f", without {', '.join(sorted(each.without))}" if each.without else ""
        return redact(f"{each.reason}{dropped}: {quoting.join(command_for(each))}")

    error.hints = (*map(hint, error.amendments), *error.hints)


def amended_command(context: Context, amendment: "Amendment") -> list[str]:
    values = {**context.params, **_changes(context, amendment)}
    words = context.command_path.split()
    if words[-1] == "resolve":  # which builds nothing, and whose options create takes too
        words[-1] = "create"
    for parameter in context.command.params:
        value = values.get(parameter.name or "")
        if value in (None, False) or str(value) == str(parameter.default):
            continue
        flag = parameter.opts[:1] if parameter.opts[0].startswith("-") else []
        for each in value if isinstance(value, list | tuple) else [value]:
            words += flag if each is True else [*flag, str(each)]
    return words


def amended_packages(typed: Sequence[str], amendment: "Amendment") -> list[str]:
    from provisioner.sources.additions import parse_additions

    kept = [e for e in typed if not any(map(amendment.touches, parse_additions([e]).constraints))]
    return [*kept, *amendment.arguments]


def _changes(context: Context, amendment: "Amendment") -> dict[str, Any]:
    from provisioner.matrix.releases import OFFICIAL
    from provisioner.sources.notation import is_location
    from provisioner.workflows.selection import has_project_here

    given: Mapping[str, Any] = context.params
    typed, files = given["requirements"] or (), given["files"]
    versions = {name: given[name] for name in FRAMEWORKS if given[name]}
    own = next(iter(versions), amendment.framework.name)
    is_bare = not (versions or files or any(map(is_location, typed)))
    is_bare = is_bare and not given.get("lock")
    reads_here = is_bare and context.command.name == "create" and (not typed or has_project_here())
    asks_for_more = files or is_bare or given["compilers"] or any(map(is_location, typed))
    changes: dict[str, Any] = {
        "requirements": amended_packages(typed, amendment),
        "without": [*(given["without"] or ()), *sorted(amendment.without if asks_for_more else ())],
        own: amendment.version or given[own],
        "python": amendment.python or given["python"],
        "as_of": amendment.as_of or given["as_of"],
        "allow_unsupported": amendment.anyway or given["allow_unsupported"],
        # A version alone would keep `create` from reading the project.
        "files": ["."] if reads_here and amendment.version else files,
    }
    # A second framework is a package to the solver.
    changes |= {
        name: None for name in list(versions)[1:] if FRAMEWORKS[name].module in amendment.names
    }
    if route := amendment.route:
        build = None if route.build == OFFICIAL else route.build
        changes |= {"build": build, "tf1": route.tf1, "keras2": route.keras2}
        changes["cuda_from"] = route.cuda and route.cuda.roots
    if amendment.cpu:
        changes |= {"cpu": True, "gpus": None, "require_gpu": False}
        changes |= {"build": None, "cuda_from": None}
    return changes
