import io
import itertools

from rich import console

from provisioner.cli import progress


def test_a_log_gets_a_plain_line_now_and_then(capsys, monkeypatch):
    clock = itertools.count(0, 10)
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    with progress.show_progress() as shown:
        shown.start("Downloading", 4 * 10**9)
        for _ in range(3):
            shown.advance("Downloading", 10**9)
    lines = capsys.readouterr().err.splitlines()
    assert lines == ["Downloading...", "Downloading: 2.0 GB of 4.0 GB, about 30 s left"]


def test_a_terminal_gets_sizes_and_the_time_left(monkeypatch):
    screen, clock, real = io.StringIO(), itertools.count(), console.Console
    terminal = real(file=screen, force_terminal=True, width=80, get_time=lambda: next(clock))
    monkeypatch.setattr(console, "Console", lambda **_: terminal)
    bars = progress._Bars()
    bars.start("Downloading", 4 * 10**9)
    for _ in range(2):
        bars.advance("Downloading", 10**9)
    bars.close()
    assert "2.0 GB of 4.0 GB, " in screen.getvalue() and " s left" in screen.getvalue()


def test_no_group_of_create_s_help_is_long(envforge):
    groups = envforge("create", "--help").stdout.split("\n\n")
    assert max(each.count("\n  -") for each in groups) in range(4, 9)
