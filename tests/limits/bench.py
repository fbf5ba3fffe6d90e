"""What a trial works with: the capped program, a site and a folder. It judges each outcome."""

import json
import shlex
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import psycopg

from tests.harness import program
from tests.limits.capped import MOST_CPU_SECONDS_TO_REFUSE, Capped, Reply
from tests.limits.site import Site

_COMMANDS = {"chat": ("chat", "--json"), "mcp": ("mcp",)}
_FIRST_LINE = {"chat": b"usage", "mcp": b'{"jsonrpc": "2.0", "id": 0, "method": "ping"}'}


@dataclass(kw_only=True)
class Bench:
    site: Site
    folder: Path
    settings: dict[str, str]
    everything: bool  # Also the tries that take a minute each.
    trial: str = ""  # Its name is its channel's too.
    tries: list[tuple[str, Reply]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    _programs: dict[str, Capped] = field(default_factory=dict)

    def file(self, name, content):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def sql(self, query):
        with psycopg.connect(self.settings["DATABASE_URL"], autocommit=True) as db:
            db.execute("SET search_path = insightgap")
            db.execute(query)

    def prepare(self, *words):
        reply = self._ask(self._line(words), "chat")
        if fault := _fault(reply, "ok", ""):
            self.record("set-up", reply, fault)
        return reply.result

    def step(self, agent):
        """The words that give a task to this agent with no model, as a skill's only step."""
        skill = f"---\nname: one\ndescription: One step.\n---\n## Steps\n1. {{task}} [{agent}]"
        self.prepare("skill", self.file("SKILL.md", skill.encode()))
        self.prepare("skills", "accept", "one")
        return "skills", "run", "one"

    def accepts(self, label, *words, says="", holds=None):
        """`holds` is a further test of the result."""
        reply = self._ask(self._line(words), "chat")
        fault = _fault(reply, "ok", says)
        if not fault and holds and not holds(reply.result):
            fault = f"a wrong result: {str(reply.result)[:300]}"
        self.record(label, reply, fault)

    def refuses(self, label, code, *words, says=""):
        self.sends(label, self._line(words), code, says=says)

    def sends(self, label, line: bytes, outcome, *, says="", to="chat"):
        reply = self._ask(line, to)
        self.record(label, reply, _fault(reply, outcome, says))

    def starts(self, label, outcome, *words, says="", **settings):
        """A command in a process of its own, for what is read at the start."""
        with closing(
            Capped(program(*words, "--json"), self.folder, self.settings | settings)
        ) as once:
            reply = once.ask(b"")
        self.record(label, reply, _fault(reply, outcome, says))

    def close(self):
        while self._programs:
            self._programs.popitem()[1].close()

    def _line(self, words):
        return shlex.join(map(str, (*words, "--channel", self.trial.replace("_", "-")))).encode()

    def _ask(self, line, to):
        if to not in self._programs:
            self._programs[to] = Capped(program(*_COMMANDS[to]), self.folder, self.settings)
            self._programs[to].ask(_FIRST_LINE[to])  # Start-up is no part of a try.
        reply = self._programs[to].ask(line)
        if reply.fault:
            self.close()
        return reply

    def record(self, label, reply, fault):
        name = f"{self.trial}: {label}"
        self.tries.append((name, reply))
        figures = f"{reply.seconds:6.1f} {reply.cpu_seconds:6.1f} {reply.megabytes:6.0f}"
        print(
            f"{name[:80]:80} {reply.outcome:18} {figures}{fault and f'  FAILED: {fault}'}",
            flush=True,
        )
        if fault:
            self.failures.append(f"{name}: {fault}")


def _fault(reply: Reply, outcome, says):
    shown = json.dumps(reply.result, ensure_ascii=False)
    if reply.fault:
        return reply.fault
    if reply.outcome != outcome or says not in shown:
        got = reply.result.get("error") or reply.result.get("notes") or shown[:300]
        return f"expected {outcome} and “{says}”, got {got}"
    if outcome != "ok" and reply.cpu_seconds > MOST_CPU_SECONDS_TO_REFUSE:
        return "slow to refuse"
    return ""
