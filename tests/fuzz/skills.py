"""SKILL.md files, and the wording that requests have in common."""

from adapters.files.formats.markup import read_front_matter
from core.base.errors import Problem
from core.features.skills.files import read_skill, write_skill
from core.features.skills.records import SLOT, filled
from core.features.skills.templates import guessed_from, in_common

FILES = (
    "---\nname: prices\ndescription: Find prices.\n---\n## Steps\n1. search for {shop} [web]\n"
    "2. export it\n   as PDF\n## Sources\n- {shop}.example\n## Output\nA table\n"
    "## Asked as\n- prices of {shop}\n## Guidance\nBe brief.",
    "---\nname: 'a b'\ndescription: >\n  Use when: x\nallowed-tools: [Bash]\n---\n"
    "# Title\n```sh\nls\n```",
    '---\nname: &a x\ndescription: "\\u00e9 \\x07"\nb: !!python/name:os.name\n---\n'
    "#Steps:\n* one\n* two",
)
REQUESTS = (
    "please compare the prices of Neon¦compare the prices of Fly Machines?¦compare prices of Kestrel",
    "mail ana@example.org the notes on https://example.org/a¦mail ben@example.org the notes on 2.3",
    "research {subject} and {0.__class__} releases¦research \\1 and ${HOME} releases, please",
    "调查东京的价格¦调查大阪的价格",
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


def read_requests(text):
    requests = text.split("¦")[:3]
    templates = filter(None, (in_common(requests), guessed_from(requests[0])))
    return requests, list(templates)


def check_requests(text):
    requests, found = read_requests(text)
    for template in found:
        assert "{}" in text or "{}" not in template.applied_to(requests[0])
        # Whatever an argument holds, it is put in as it is.
        pieces = SLOT.split(template.text)
        every = dict.fromkeys(pieces[1::2], text)
        assert filled(template.text, every) == text.join(pieces[::2])
