"""Progress on stderr: bars in a terminal, plain lines anywhere else."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from provisioner.cli import output
from provisioner.progress import INSTALLING, Progress
from provisioner.system.text import format_size

if TYPE_CHECKING:
    import rich.progress

    from provisioner.workflows.session import Session

LINE_EVERY = 15  # seconds


@dataclass
class _Task:
    total: int | None
    began: float
    told: float
    done: int = 0


class _Lines(Progress):
    def __init__(self) -> None:
        self._guard, self._tasks = threading.Lock(), dict[str, _Task]()

    def say(self, message: str) -> None:
        output.paragraph(message, err=True)

    def start(self, task: str, total_bytes: int | None = None) -> None:
        with self._guard:
            if task not in self._tasks:
                output.line(f"{task}...", err=True)
            if task not in self._tasks or total_bytes:
                self._tasks[task] = _Task(total_bytes, time.monotonic(), time.monotonic())

    def advance(self, task: str, byte_count: int) -> None:
        with self._guard:
            if (state := self._tasks.get(task)) is None:
                return
            state.done, now = state.done + byte_count, time.monotonic()
            if state.total and 0 < state.done < state.total and now - state.told >= LINE_EVERY:
                state.told, left = now, (now - state.began) * (state.total / state.done - 1)
                output.line(f"{task}: {_figures(task, state.done, state.total, left)}", err=True)


def _figures(task: str, done: float, total: float, left: float | None) -> str:
    sizes = f"{format_size(done)} of {format_size(total)}"
    return sizes if left is None or task == INSTALLING else f"{sizes}, about {left:.0f} s left"


class _Bars(Progress):
    def __init__(self) -> None:
        self._guard = threading.RLock()
        self._display: rich.progress.Progress | None = None
        self._tasks: dict[str, rich.progress.TaskID] = {}

    def say(self, message: str) -> None:
        with self._guard:
            if self._display:
                self._display.console.print(
                    output.printable(message), markup=False, highlight=False
                )
            else:
                output.paragraph(message, err=True)

    def start(self, task: str, total_bytes: int | None = None) -> None:
        from rich import console, progress, text

        class Figures(progress.ProgressColumn):
            def render(self, task: progress.Task) -> text.Text:
                if not task.total:
                    return text.Text(f"{task.elapsed or 0:.0f} s")
                done, left = task.completed, task.time_remaining
                return text.Text(_figures(task.description, done, task.total, left))

        with self._guard:
            if self._display is None:
                self._display = progress.Progress(
                    progress.TextColumn("{task.description}", markup=False),
                    progress.BarColumn(bar_width=None),
                    Figures(),
                    console=console.Console(stderr=True),
                    transient=True,
                    redirect_stdout=False,
                    refresh_per_second=5,
                )
                self._display.start()
            if task not in self._tasks:
                title = output.printable(task)
                self._tasks[task] = self._display.add_task(title, total=total_bytes or None)

    def advance(self, task: str, byte_count: int) -> None:
        with self._guard:
            if self._display and task in self._tasks:
                self._display.advance(self._tasks[task], byte_count)

    def finish(self, task: str) -> None:
        with self._guard:
            if self._display and task in self._tasks:
                self._display.remove_task(self._tasks.pop(task))
            if not self._tasks:
                self.close()

    def close(self) -> None:
        with self._guard:
            if self._display:
                self._display.stop()
            self._display = None
            self._tasks.clear()


@contextlib.contextmanager
def show_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    with contextlib.closing(_Bars()) as bars:
        yield bars


@contextlib.contextmanager
def open_session(*, offline: bool = False, dry_run: bool = False) -> Iterator["Session"]:
    from provisioner.workflows.session import Session

    with show_progress() as progress:
        yield Session(progress, offline=offline, dry_run=dry_run)
