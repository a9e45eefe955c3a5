import signal
import subprocess
from pathlib import Path

import pytest

from tests.conftest import COMMAND, envforge_process


def test_run_passes_arguments_input_and_the_exit_code(envforge, stack):
    envforge(*stack.create())
    words = ["--json", "--help", "--", "a b", "$(id)", ""]
    code = "import sys; print([sys.prefix, input(), *sys.argv[1:]]); sys.exit(42)"
    result = envforge_process("run", "env", "--", "python", "-c", code, *words, input="typed")
    assert (result.exit_code, result.stdout) == (42, f"{[f'{Path.cwd()}/env', 'typed', *words]}\n")


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGUSR1, signal.SIGPIPE])
def test_run_passes_signals(envforge, stack, sent):
    envforge(*stack.create())
    command = [*COMMAND, "run", "env", "--", "sh", "-c", "echo ready; exec sleep 60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(sent)
        assert process.wait(20) == -sent


@pytest.mark.parametrize(("program", "status"), [("absent", 127), ("./tiny.lock", 126)])
def test_run_fails_as_a_shell_does(envforge, stack, program, status):
    envforge(*stack.create())
    result = envforge_process("run", "env", "--", program)
    assert result.exit_code == status
    assert f"Cannot run {program}" in result.stderr
