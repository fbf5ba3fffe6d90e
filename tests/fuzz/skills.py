"""SKILL.md files."""

from adapters.files.formats.markup import read_front_matter
from core.base.errors import Problem
from core.features.skills.files import read_skill, write_skill

FILES = (
    "---\nname: prices\ndescription: Find prices.\n---\n## Steps\n1. search for {shop} [web]\n"
    "2. export it\n   as PDF\n## Sources\n- {shop}.example\n## Output\nA table\n"
    "## Asked as\n- prices of {shop}\n## Guidance\nBe brief.",
    "---\nname: 'a b'\ndescription: >\n  Use when: x\nallowed-tools: [Bash]\n---\n"
    "# Title\n```sh\nls\n```",
    '---\nname: &a x\ndescription: "\\u00e9 \\x07"\nb: !!python/name:os.name\n---\n'
    "#Steps:\n* one\n* two",
)


def read_file(text):
    return read_skill(*read_front_matter("SKILL.md", text.encode()))


def check_file(text):
    name, recipe, _ = read_file(text)
    assert recipe.imported
    try:
        again = read_file(write_skill(name, recipe))
    except Problem as problem:
        raise AssertionError(f"Its export is refused: {problem}") from problem
    assert again[0] == name
    assert again[1] == recipe, f"Exported, it reads {again[1]}."
