"""The manual's commands parse, its links lead somewhere, and its generated pages are current.

tests/e2e runs the README's commands, and the recipes for CI, notebooks and an old Python.
"""

import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest

from provisioner.exports.formats import FORMATS
from tests.conftest import ROOT
from tests.manual import COMMANDS, blocks, parse
from tools import commands_page, errors_page, support_table

DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *DOCS]
# Other people's programs, whose lines are only split into words.
OTHERS = {"docker", "echo", "git", "micromamba", "pip", "pipx", "py", "python"}
TO_TYPE = {
    "sh": r"(.+)",
    "bat": r"(.+)",
    "console": r"\$ (.+)",
    "yaml": r" *- run: (.+)",
    "ipython": r"(?:!|%%script )(.+)",
}


def cases(find):
    return [
        pytest.param(line, id=f"{page.name}: {line[:40]}")
        for page in PAGES
        for line in sorted(set(find(page)))
    ]


def lines_to_type(page):
    for kind, pattern in TO_TYPE.items():
        for line in re.findall(rf"(?m)^{pattern}$", "".join(blocks(page, kind))):
            yield from line.replace("\\", "/").split(" | ")


def mentions(page):
    """Commands in running text, which may be incomplete."""
    return re.findall(r"`((?:envforge [a-z]|make |python -m )[^`]*)`", page.read_text())


def check_target_or_module(program, words):
    if program == "make":
        assert re.search(rf"(?m)^{words[0]}:", (ROOT / "Makefile").read_text())
    if "-m" in words:
        assert find_spec(words[words.index("-m") + 1].replace("_envforge", "provisioner.payload"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_block_hides_a_command(page):
    assert set(re.findall(r"(?m)^```(.*)", page.read_text())[::2]) <= {*TO_TYPE, "text"}
    assert not re.search(r"(?m)^(\$|envforge) ", "".join(blocks(page, "text")))


@pytest.mark.parametrize("line", cases(lines_to_type))
def test_a_command_parses(line):
    path, *words = shlex.split(line, comments=True)
    program = Path(path).stem
    if program == "envforge":
        parse(words)
    elif program in ("sbatch", "kubectl"):
        assert words[-1] in [each.default_path for each in FORMATS.values()]
    else:
        assert program in {"make", *OTHERS}
        check_target_or_module(program, words)


@pytest.mark.parametrize("line", cases(mentions))
def test_a_mentioned_command_and_its_options_exist(line):
    program, *words = line.partition(" -- ")[0].split()
    if program != "envforge":
        check_target_or_module(program, words)
        return
    command = COMMANDS.get(tuple(words[:2])) or COMMANDS[(words[0],)]
    options = {"--help", *(name for each in command.params for name in each.opts)}
    assert {word for word in words if re.fullmatch(r"--?[a-z-]+", word) and word != "-"} <= options


@pytest.mark.parametrize("page", ["cards.md", "failures.md"])
def test_a_page_s_opening_example_prints_what_it_shows(envforge, page):
    Path("error.txt").write_text("AttributeError: module 'tensorflow' has no attribute 'Session'\n")
    command, *shown = blocks(ROOT / "docs" / page, "console")[0].splitlines()
    result = envforge(*shlex.split(command)[2:])
    printed = iter((result.stdout + result.stderr).splitlines())
    assert all(line in printed for line in shown), result  # and in that order


def test_the_architecture_page_names_every_part():
    page = (ROOT / "docs" / "architecture.md").read_text()
    parts = {
        path.stem for path in (ROOT / "provisioner").iterdir() if not path.name.startswith("_")
    }
    assert {name for name in parts if f"`{name}`" not in page} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        text = (page.parent / file if file else page).read_text()
        headings = re.findall(r"(?m)^#+ (.*)", text.lower())
        assert not anchor or anchor in [each.replace(" ", "-") for each in headings]


def test_every_error_code_has_a_meaning():
    assert errors_page.codes() == set(errors_page.meanings())


@pytest.mark.parametrize(
    ("page", "render"),
    [
        (commands_page.PAGE, commands_page.render),
        (errors_page.PAGE, errors_page.render),
        (support_table.PAGE, support_table.page),
    ],
    ids=["commands", "errors", "support"],  # tests/doctor checks the findings
)
def test_a_generated_page_is_current(page, render):
    assert page.read_text() == render()


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in readme] == []
