from pathlib import Path

import pytest

from provisioner.workflows.selection import Selection, resolve_selection


@pytest.fixture
def resolve(envforge):
    def run(content, *arguments):
        Path("list").write_bytes(content if isinstance(content, bytes) else content.encode())
        return envforge("resolve", "-r", "list", "--json", *arguments)

    return run


class Reading:
    def __init__(self, resolution):
        wanted, plan = resolution.wanted, resolution.plan
        self.stack = (str(plan.version), str(plan.python))
        self.required = list(map(str, wanted.required))
        self.preferred = list(map(str, wanted.preferred))
        self.conda = list(map(str, wanted.conda))
        self.warnings = "\n".join(str(note) for note in plan.notes if note.is_warning)


@pytest.fixture
def read(envforge):
    """Reads the first file. The others lie beside it."""

    def run(files):
        files = {"list": files} if isinstance(files, str) else files
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text)
        return Reading(resolve_selection(Selection(files=(next(iter(files)),)), must_build=False))

    return run
