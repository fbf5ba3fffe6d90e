"""What one question costs here and in GPT Researcher, against one loopback server.

    python -m tests.benchmarks.research_cost [QUESTION]

Each run is a process of its own with an empty page cache, timed from its start. The database is
running already. The stand-in model shows cost, never quality. The first use installs the peer (1.4 GB).
"""

import json
import os
import subprocess
import sys
import tempfile
import time

import psycopg

from tests.harness import environment, program
from tests.machine import SHARED, isolate_environment, temporary_cluster
from tests.standins.loopback import loopback

QUESTION = "Does vitamin D supplementation reduce the risk of cancer?"
FIGURES = ("wall_s", "cpu_s", "peak_mb", "chat_calls", "chat_chain", "prompt_chars", "pages")
SHARES = {
    "deep": {"prompt_chars": 0.5, "chat_chain": 0.5, "wall_s": 0.6},
    "quick": {"prompt_chars": 0.5, "wall_s": 1.0},
}


def peer(server, mode, question):
    tool = SHARED / "tools/peer-research.py"
    command = [sys.executable, tool, "--url", server.url, "--mode", mode, "--question", question]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def ours(server, database_url, effort, question):
    with psycopg.connect(database_url, autocommit=True) as db:
        db.execute("TRUNCATE insightgap.pages, insightgap.findings")
    server.reset()
    arguments = ["research", question, "--effort", effort, "--json"]
    settings = environment(DATABASE_URL=database_url, **server.settings())
    with tempfile.TemporaryFile() as output:
        began = time.monotonic()
        process = subprocess.Popen(
            program(*arguments), env=settings, stdout=output, stderr=subprocess.DEVNULL
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began
        output.seek(0)
        result = json.load(output)
    assert result["status"] == "done" and result["citations"], result
    cpu, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024
    return {
        "wall_s": round(seconds, 2),
        "cpu_s": round(cpu, 2),
        "peak_mb": megabytes,
        **server.stats(),
    }


def row(name, figures):
    print(f"{name:24}" + "".join(f"{figures[each]:>14}" for each in FIGURES), flush=True)


def compare(name, effort, figures, theirs):
    row(name, figures)
    checks = [
        (
            f"{each} {figures[each] / theirs[each]:.2f} of the peer's (at most {most})",
            figures[each] <= most * theirs[each],
        )
        for each, most in SHARES[effort].items()
    ]
    checks.append(("under 500 MB", figures["peak_mb"] < 500))
    checks += [("at least 30 pages", figures["pages"] >= 30)] * (effort == "deep")
    for words, met in checks:
        print(f"    {'met   ' if met else 'MISSED'} {words}")


def main(question=QUESTION):
    with temporary_cluster(durable=True) as cluster:
        url = cluster.url
        subprocess.run(
            program("runs"), env=environment(DATABASE_URL=url), check=True, capture_output=True
        )
        for snippet_chars in (100, 300):
            print(f"\nSnippets of {snippet_chars} characters")
            row("", {each: each for each in FIGURES})
            with loopback(
                SHARED / "data/scifact/corpus.jsonl", snippet_chars=snippet_chars
            ) as server:
                row("peer, deep", deep := peer(server, "deep", question))
                compare("deep", "deep", ours(server, url, "deep", question), deep)
                row("peer, ordinary", ordinary := peer(server, "ordinary", question))
                compare("quick", "quick", ours(server, url, "quick", question), ordinary)


if __name__ == "__main__":
    isolate_environment(os.environ)
    main(*sys.argv[1:2])
