"""The list of commands, and the one place where errors become exits."""

import contextlib
import copy
import functools
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from provisioner import __version__
from provisioner.cli import output
from provisioner.cli.commands import (
    cache,
    change,
    create,
    doctor,
    environments,
    exports,
    fix,
    queries,
    rebuild,
    verify,
)
from provisioner.cli.help import GroupedCommand
from provisioner.errors import EnvforgeError, InputError, explain_os_error, shorten

GC_THRESHOLD = 100_000  # start-up and parsing make many objects and no garbage
app = typer.Typer(
    rich_markup_mode=None,  # plain help prints several times faster
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    create.create,
    verify.verify,
    doctor.doctor,
    fix.fix,
    rebuild.rebuild,
    change.add,
    change.remove,
    change.sync,
    change.upgrade,
    change.kernel,
    environments.list_,
    environments.delete,
    environments.run,
    queries.detect,
    queries.matrix,
    queries.resolve,
    exports.lock,
    exports.dockerfile,
    exports.export,
    exports.pack,
):
    # What follows the first word of `run` is the command's own, with or without a --.
    _settings = {"allow_interspersed_args": _command is not environments.run}
    app.command(_command.__name__.rstrip("_"), cls=GroupedCommand, context_settings=_settings)(
        _command
    )
app.add_typer(cache.cache, name="cache")


@app.callback(invoke_without_command=True)
def _envforge(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Build TensorFlow or PyTorch environments with a matching Python, CUDA and cuDNN.

    Example: envforge create --tf 2.6
    """
    if version or context.invoked_subcommand is None:
        typer.echo(f"envforge {__version__}" if version else context.get_help())
        raise typer.Exit


@functools.cache
def _parser(first_word: str) -> Callable[..., int | None]:
    """Of the named command only: typer takes longer over all of them than many a command runs."""
    part = copy.copy(app)
    named = [each for each in app.registered_commands if each.name == first_word]
    part.registered_commands = named or app.registered_commands
    return typer.main.get_command(part)


def run(arguments: list[str]) -> int:
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if os.path.expanduser("~") == "~":  # a user id with no account; Docker gives it this home too
        os.environ["USERPROFILE" if sys.platform == "win32" else "HOME"] = os.path.abspath(os.sep)
    try:
        status = _parser(arguments[0] if arguments else "")(
            arguments, prog_name="envforge", standalone_mode=False, obj=arguments[len(own) + 1 :]
        )
        if status != 130:  # typer's answer to Ctrl-C
            return int(status or 0)
        raise KeyboardInterrupt
    except (KeyboardInterrupt, typer.Abort):
        error = EnvforgeError("interrupted", "Interrupted.", ["run the same command to continue"])
        error.exit_code = 130
    except typer.TyperException as problem:
        context = getattr(problem, "ctx", None)
        hint = f"see `{context.command_path if context else 'envforge'} --help`"
        error = InputError("bad-usage", shorten(problem.format_message(), 500), [hint])
    except EnvforgeError as problem:
        error = problem
    except BrokenPipeError:
        return 1
    except OSError as problem:
        error = explain_os_error(problem)
    for as_json in ("--json" in own, False):  # stdout may be what failed, and stderr too
        with contextlib.suppress(OSError):
            output.show_error(error, as_json=as_json)
            break
    return error.exit_code


def _show_bug(_kind: object, error: BaseException, _frames: object) -> None:
    """Redacted like all other output, since people paste it into reports."""
    import traceback

    if not isinstance(error, KeyboardInterrupt):
        output.line("".join(traceback.format_exception(error)).rstrip(), err=True)


def main() -> None:
    sys.excepthook = _show_bug
    gc.set_threshold(GC_THRESHOLD)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    for name in ("stdin", "stdout", "stderr"):
        # In this order each takes its own descriptor, which the next file to be opened would get.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+", encoding="utf-8"))  # noqa: SIM115
        if reconfigure := getattr(getattr(sys, name), "reconfigure", None):
            reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    if status == 0:
        gc.freeze()  # spares the collection at exit
        return
    # After a failure, abandoned threads may still be inside native code.
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)
