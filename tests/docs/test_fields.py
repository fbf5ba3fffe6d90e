"""Every JSON field that the pages promise is in a real result."""

import json
import re
import shlex
from collections import defaultdict

from bot.command_line import read_argv
from bot.doctor import examine
from core.base.chat.request import json_of
from tests.courses import handbook
from tests.docs.pages import DOCS, PAGES, spans
from tests.docs.world import AFTERNOON, FILES

MAIL = """do send_email '{"to": "bo@example.org", "subject": "Backups", "body": "They changed."}'"""
MORNING = """
follow {feed} | focus backups | mute crypto | schedule daily 9:00 | docs add runbook.md course.md
docs search backups | digest | save {card} | why {card} | saved | conflict draft {card}
conflict dismiss {card} | remember We deploy on Fly | recall deploy | profile
ask how long are backups kept? | verify backups are kept for 35 days
research how long does Kestrel Cloud keep database backups? | runs | trace {run} | artifacts
artifacts get {artifact} | watch --report {artifact} | watches | web | budget | tools
{mail} | approvals | reject 1 | audit | chat mail artifact {artifact} to bo@example.org | approve 2
roadmap sharding | roadmaps | roadmaps open 1 | progress | home | {mail} | cancel {run}
skill ./SKILL.md | skills accept sums
skills run sums | skills schedule sums daily | skills export sums | skills discard sums
ask who wrote Hamlet? | gaps | gaps dismiss {gap} | helpdesk | history
"""
LATER = """
watches check | watches 1 | brief | challenge {artifact} | roadmaps delete 1
docs add --text 'Logs are kept for 30 days.' | docs add --text 'Logs are kept for 90 days.'
docs check
artifacts delete {artifact} | forget me
"""
SKILL = "---\nname: sums\ndescription: Add up.\n---\n\n## Steps\n\n1. what is 12 * 7?\n"


def keys_in(value):
    if isinstance(value, dict):
        return set(value) | keys_in(list(value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def promised(cell):
    """What is in brackets, or in a clause that explains, is a value and not a field."""
    clauses = re.split(r"[;.] ", re.sub(r"\([^()]*\)", "", cell))
    listing = " ".join(
        c for c in clauses if not re.search(r"\b(?:is|are|says|may|as|of)\b", c, re.I)
    )
    named = re.findall(r"`(\w+)`", listing) + [
        s for s in re.findall(r"`([^`]+)`", cell) if "{" in s
    ]
    return set(re.findall(r"\w+", " ".join(named)))


async def test_the_documented_fields_are_in_real_results(bot, world, tmp_path):
    for name, text in {**FILES, "course.md": handbook().decode(), "SKILL.md": SKILL}.items():
        (tmp_path / name).write_text(text)
    fields, known = defaultdict(set), {"feed": world.feed, "mail": MAIL}

    async def run(script):
        for line in re.split(r" \| |\n", script.strip()):
            words = shlex.split(line.format(**known))
            result = await bot.run(words)
            assert "error" not in result, (line, result["error"])
            fields[read_argv(words).call.command.name] |= keys_in(result)
            if words[0] == "digest":
                known["card"] = result["cards"][0]["id"]
            if words == ["gaps"]:
                known["gap"] = result["gaps"][0]["id"]
            if words[0] == "research":
                known["artifact"] = result["artifact"]
            if words[0] in ("research", "do"):
                known["run"] = result["run"]

    await run(MORNING)
    world.report(AFTERNOON)
    await run(LATER)
    fields["a failure"] = keys_in(await bot.run("trace 999"))
    fields["doctor"] = keys_in(json.loads(json_of(await examine(bot.wired.settings))))

    table = re.findall(r"^\| (`.+?) \| (.+) \|$", (DOCS / "scripts.md").read_text(), re.MULTILINE)
    missing = {}
    for commands, cell in table:
        real = set().union(
            *(fields[name] for name in re.findall(r"`([a-z ]+?)(?: TEXT)?`", commands))
        )
        missing[commands] = promised(cell) - real
    real = set().union(*fields.values())
    for shape in (span for page in PAGES for span in spans(page) if re.match(r"\w+: \[?\{", span)):
        missing[shape] = set(re.findall(r"\w+", shape)) - real
    assert len(table) > 30
    assert {where: names for where, names in missing.items() if names} == {}
