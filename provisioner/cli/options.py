"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_origin

from typer import Argument, Context, Option

from provisioner.cli.amendments import amended_command, spell_out
from provisioner.cli.help import CHECKS, MACHINE, PACKAGES, PLACE, ROUTES, STACK
from provisioner.errors import InputError
from provisioner.matrix.framework import FRAMEWORKS, Framework

if TYPE_CHECKING:
    from provisioner.prefix.layout import Prefix


def _releases(framework: Framework) -> Callable[[], list[str]]:
    def complete() -> list[str]:
        from provisioner.matrix.files import load_matrix

        return [*(str(release.version) for release in load_matrix(framework).releases), "latest"]

    return complete


Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
LockPath = Annotated[
    Path | None,
    Option("--lock", metavar="FILE", help="Build this lock or pack.", rich_help_panel=STACK),
]
BaseImage = Annotated[
    str | None,
    Option(
        "--base-image", metavar="REF", help="Default: debian:bookworm-slim.", rich_help_panel=PLACE
    ),
]
Copy = Annotated[
    list[Path] | None,
    Option(
        "--copy",
        metavar="PATH",
        help="Also put this of the project in the image. Repeatable.",
        rich_help_panel=PLACE,
    ),
]
Environment = Annotated[str, Argument(metavar="PATH", help="An environment's folder or name.")]
Here = Annotated[
    str | None, Argument(metavar="[PATH]", help="An environment. Default: this project's.")
]
Locked = Annotated[
    bool,
    Option(
        "--locked", help="Fail if the project's lock is missing or stale.", rich_help_panel=CHECKS
    ),
]
NoVerify = Annotated[bool, Option("--no-verify", help="Skip the checks.", rich_help_panel=CHECKS)]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
Offline = Annotated[bool, Option("--offline", help="Use only the cache.")]


def _some_command(text: str | None) -> str | None:
    if text is not None and not text.strip():
        hint = 'give one, such as --check "python train.py --steps 1"'
        raise InputError("bad-usage", "--check was given no command.", [hint])
    return text


CheckCommand = Annotated[
    str | None,
    Option(
        "--check",
        metavar="COMMAND",
        callback=_some_command,
        help="Your own command, run in the activated environment as the last check.",
        rich_help_panel=CHECKS,
    ),
]
RequireGpu = Annotated[
    bool, Option("--require-gpu", help="Fail unless a GPU was proved.", rich_help_panel=CHECKS)
]


def _option(group: str, flags: str, metavar: str, text: str, kind: Any = str, **more: Any) -> Any:
    text += " Repeatable." if get_origin(kind) is list else ""
    made = Option(*flags.split(), metavar=metavar, help=text, rich_help_panel=group, **more)
    return Annotated[kind | None, made]


def _switch(group: str, flag: str, text: str) -> Any:
    return Annotated[bool, Option(flag, help=text, rich_help_panel=group)]


_SELECTION = {  # by the field of `Selection` that each fills
    **{
        name: _option(
            STACK,
            each.option,
            "VERSION",
            f"{each}: 2.6, 2.6.0, '>=2.4,<2.11' or latest.",
            autocompletion=_releases(each),
        )
        for name, each in FRAMEWORKS.items()
    },
    "python": _option(STACK, "--python", "X.Y", "Default: the newest that fits."),
    "gpus": _option(
        MACHINE, "--gpu", "GPU", "Not this machine's, but 'RTX 3090', 8.6 or sm_86.", list[str]
    ),
    "driver": _option(MACHINE, "--driver", "VERSION", "Plan for this NVIDIA driver."),
    "cpu": _switch(MACHINE, "--cpu", "Leave CUDA out."),
    "platform": _option(MACHINE, "--platform", "NAME", "linux-64, win-64 and so on."),
    "requirements": _option(
        PACKAGES, "--with", "PACKAGE", "Add a package, conda:NAME, folder or git URL.", list[str]
    ),
    "without": _option(PACKAGES, "--without", "NAME", "Leave out what a list asks for.", list[str]),
    "files": _option(
        STACK, "-r --requirement", "PATH", "A list, a project's folder or a saved model.", list[str]
    ),
    "as_of": _option(PACKAGES, "--as-of", "DATE", "Use nothing released after this day."),
    "allow_unsupported": _switch(
        MACHINE, "--allow-unsupported", "Go ahead although a GPU or driver does not fit."
    ),
    "no_memory_growth": _switch(
        MACHINE, "--no-memory-growth", "Let TensorFlow take all GPU memory at once."
    ),
    "compilers": _switch(PACKAGES, "--compilers", "Add C and C++ compilers."),
    "build": _option(ROUTES, "--build", "NAME", "official, nvidia for 1.15, or such as cu118."),
    "tf1": _switch(ROUTES, "--tf1", "On 2.x, have `import tensorflow` give the 1.x interface."),
    "keras2": _switch(ROUTES, "--keras2", "From 2.16, have `keras` and `tf.keras` be Keras 2."),
    "cuda_from": _option(
        MACHINE, "--cuda-from", "FOLDER", "Use the CUDA and cuDNN in this folder.", list[str]
    ),
}


def with_selection(
    command: Callable[..., None], fields: Collection[str] = _SELECTION
) -> Callable[..., None]:
    """Shows typer the options for these fields in place of the command's first parameter."""

    @functools.wraps(command)
    def run(context: Context, **values: Any) -> None:
        from provisioner.model.amendment import Amendable
        from provisioner.workflows.selection import Selection

        typed = {name: value for name in fields if (value := values.pop(name)) is not None}
        typed |= {name: tuple(value) for name, value in typed.items() if isinstance(value, list)}
        versions = {each: typed.pop(name) for name, each in FRAMEWORKS.items() if name in typed}
        try:
            command(Selection(versions=versions, **typed), **values)
        except Amendable as error:
            spell_out(error, functools.partial(amended_command, context))
            raise

    keyword = inspect.Parameter.KEYWORD_ONLY
    _, *own = inspect.signature(command).parameters.values()
    parameters = [
        inspect.Parameter("context", keyword, annotation=Context),
        *(inspect.Parameter(e, keyword, annotation=_SELECTION[e], default=None) for e in fields),
        *(each.replace(kind=keyword) for each in own),
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


with_target = functools.partial(with_selection, fields=("gpus", "driver", "platform"))


def command_in(words: Sequence[str], context: Context) -> "tuple[Prefix, Sequence[str]]":
    """The environment and the command. No word after -- is taken for the environment."""
    from provisioner.prefix.discovery import leading_environment
    from provisioner.prefix.registration import locate

    before = [each for each in words[: len(words) - len(context.obj)] if each != "--"]
    if context.obj and len(before) == 1:
        return locate(before[0]), context.obj
    prefix, command = leading_environment(words, len(context.obj))
    if not command or command[0].startswith("-"):
        hint = f"give it last: {context.command_path} -- python train.py"
        raise InputError("bad-usage", "Which command?", [hint])
    return prefix, command


def refuse_together(given: dict[str, object]) -> None:
    names = [name for name, value in given.items() if value not in (None, False)]
    if len(names) > 1:
        message = f"{' and '.join(names)} cannot be used together."
        raise InputError("bad-usage", message, ["give only one of them"])
