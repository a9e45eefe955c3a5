"""envforge fix."""

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from provisioner.cli import options, output, schema, views
from provisioner.cli.progress import open_session
from provisioner.errors import InputError

if TYPE_CHECKING:
    from provisioner.model.plan import Change
    from provisioner.workflows.fix import Attempt, Fix


def fix(
    context: Context,
    words: Annotated[
        list[str],
        Argument(
            metavar="[PATH] -- COMMAND...", help="An environment, and the command that fails."
        ),
    ],
    yes: options.Yes = False,
    tries: Annotated[
        int, Option(metavar="N", min=1, help="The most changes to try in the search.")
    ] = 20,
    patience: Annotated[
        float,
        Option(metavar="SECONDS", min=0.1, max=1e6, help="A run that lasts this long counts."),
    ] = 120,
    as_json: options.Json = False,
) -> None:
    """Find the versions under which a failing command works, by trying them.

    Example: envforge fix -- python train.py
    """
    from provisioner.fixing.runs import Outcome
    from provisioner.system import quoting
    from provisioner.workflows import fix as workflow

    if math.isnan(patience):  # it passes any range
        raise InputError("bad-usage", "--patience is not a number.", ["give seconds, such as 60"])
    prefix, command = options.command_in(words, context)
    numbers = itertools.count(1)

    def confirm() -> None:
        output.line(
            f"This runs several times, with all that it writes: {quoting.join(command)}", err=True
        )
        if not yes:
            output.ask("Go on?", doing="Running it", hint="add --yes", as_json=as_json)

    def announce(attempt: "Attempt") -> None:
        result = {Outcome.WORKS: "works", Outcome.STILL_RUNNING: "is still running"}
        ending = result.get(attempt.outcome, attempt.error)
        output.line(f"{next(numbers):3}. {_listed(attempt.changes)}: {ending}", err=as_json)

    wanted = workflow.FixOptions(
        command=command, tries=tries, patience=patience, confirm=confirm, announce=announce
    )
    with open_session(offline=False, dry_run=False) as session:
        done = workflow.fix(prefix, wanted, session)
    if as_json:
        attempts = [{"changes": schema.moves(e.changes), "error": e.error} for e in done.attempts]
        found, plan = done.diagnosis.to_json(), schema.solved(done.lock)
        output.emit_json(plan, found, outcome=done.outcome, attempts=attempts)
    elif done.outcome is Outcome.UNFIXED:
        _show_failure(done)
    else:
        _show_cure(done, None if done.outcome is Outcome.WORKS else patience)
    if done.outcome is Outcome.UNFIXED:
        raise Exit(1)


def _listed(changes: Sequence["Change"]) -> str:
    from provisioner.fixing.lessons import describe

    return ", ".join(map(describe, changes)) or "as it is"


def _show_cure(done: "Fix", lasted: float | None) -> None:
    ending = "It ends well."
    if lasted:
        ending = f"It was still running after {lasted:g} s, and was stopped. It may yet fail later."
    output.line()
    output.paragraph(ending, label=f"{done.outcome}: ", colour="green")
    output.line("These changes are kept, in the lock too:" if done.kept else "Nothing was changed.")
    for each in done.kept:
        output.paragraph(f"{_listed([each])}: {each.reason}.", label="  - ", indent=4)


def _show_failure(done: "Fix") -> None:
    text = "No change helped, so the environment and its lock are as before."
    if done.is_cut_short:
        text += " The search stopped at its bound; --tries raises that."
    elif not done.diagnosis.findings:
        text += " The fault may be the program's own."
    output.line()
    output.paragraph(text, label=f"{done.outcome}: ", colour="red")
    if last := done.furthest:
        text = f"It got furthest with {_listed(last.changes)}. Mend this, and run fix again:"
        output.paragraph(f"{text} {last.error}")
    views.show_diagnosis(done.diagnosis, with_fixes=False)
