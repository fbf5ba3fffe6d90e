import re
import shlex
import subprocess

import pytest

from bot.command_line import help_wanted, read_argv
from bot.settings import Settings
from scripts.reference import reference
from tests.harness import environment, program
from tests.machine import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference()


def test_every_setting_is_documented_and_every_documented_one_exists():
    real = {name.upper() for name in Settings.model_fields}
    documented = re.findall(r"`([A-Z]+_[A-Z_]+)`", (ROOT / "docs/settings.md").read_text())
    assert set(documented) == real
    assert set(re.findall(r"^(\w+)=", (ROOT / ".env.example").read_text(), re.MULTILINE)) <= real


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_and_commands_are_real(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()
    for line in re.findall(r"^\./run (.+)$", text, re.MULTILINE):
        words = shlex.split(line, comments=True) or ["chat"]
        assert help_wanted(words) or read_argv(words).call


def test_the_console_examples_print_what_the_docs_say(database_url):
    text = "\n".join(page.read_text() for page in PAGES)
    examples = re.findall(r"```console\n\$ (.+)\n([^`]*)```", text)
    assert examples
    for command, expected in examples:
        line = command.replace("./run", shlex.join(program()))
        settings = environment(DATABASE_URL=database_url)
        assert subprocess.check_output(line, shell=True, env=settings, text=True) == expected
