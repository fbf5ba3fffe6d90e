"""Whose report a blind reader would rather be handed: ours, or GPT Researcher's.

    python -m tests.benchmarks.reports FOLDER [NAME...]

One model writes both and is the reader. OPENAI_BASE_URL must be a server on 127.0.0.1, such as
../shared/tools/relay-model.py. Reports and the reader's reasons go to FOLDER, where one of the peer's
that exists already is kept. "trial" is for working on the prompts, and "deep" for the cost of depth.
Neither counts. The prompts were written with 1 to 15. With no NAME, the held-out six are asked.
"""

import asyncio
import json
import os
import random
import re
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from core.features.research import searches
from tests.harness import started
from tests.machine import SHARED, isolate_environment, temporary_cluster
from tests.standins.loopback import loopback

QUESTIONS = {
    "1": ("scifact", "Does vitamin D supplementation prevent fractures and falls in older adults?"),
    "2": (
        "scifact",
        "How does bariatric surgery compare with diet and exercise programmes for people with obesity?",
    ),
    "3": (
        "scifact",
        "Does air pollution raise the risk of heart attacks and strokes,"
        " and do home air purifiers lower that risk?",
    ),
    "4": (
        "drift",
        "What is the latest release of uv, and what should we watch for when we upgrade to it from 0.9?",
    ),
    "5": ("drift", "We are on httpx 0.17. What will break if we upgrade to 0.28?"),
    "6": (
        "drift",
        "Should we use an HNSW or an IVFFlat index in pgvector for a table that grows every day?",
    ),
    "7": ("scifact", "Do antidepressants or psychotherapy work better for adults with depression?"),
    "8": ("scifact", "Does screening for breast cancer save lives, and what harm does it do?"),
    "9": (
        "drift",
        "How should we install packages from a private index with uv, safely, in Docker and CI?",
    ),
    "trial": (
        "scifact",
        "Should a low-risk adult take aspirin or a statin to prevent heart disease?",
    ),
    "deep": ("scifact", "Does vitamin D supplementation reduce the risk of cancer?"),
    "10": ("scifact", "Which ways of helping people to stop smoking work best?"),
    "11": (
        "scifact",
        "Should women take hormone therapy after the menopause, and what are its risks?",
    ),
    "12": (
        "scifact",
        "Is tight control of blood sugar better than standard control in type 2 diabetes?",
    ),
    "13": (
        "drift",
        "We are moving a service from requests to httpx. What behaves differently,"
        " and how should we set timeouts and connection limits?",
    ),
    "14": (
        "drift",
        "Should we replace pip and pip-tools with uv in an existing project, and how do we migrate?",
    ),
    "15": (
        "drift",
        "We run pgvector 0.5.1 in production. Is it worth upgrading, and what are the risks?",
    ),
    "16": ("scifact", "Is HPV testing better than a Pap smear in screening for cervical cancer?"),
    "17": (
        "scifact",
        "Do folic acid and B vitamins prevent heart disease or dementia, and who should take them?",
    ),
    "18": ("scifact", "How much does physical activity protect against early death and disease?"),
    "19": (
        "drift",
        "Our pgvector queries with a WHERE filter are slow or return too few rows. What should we do?",
    ),
    "20": (
        "drift",
        "How should a team pin and manage Python versions and lock files with uv, locally and in CI?",
    ),
    "21": (
        "drift",
        "How do we set up proxies and TLS certificates in httpx, and what has changed about that?",
    ),
}
HELD_OUT = ["16", "17", "18", "19", "20", "21"]
FIRST_PORT = 18940  # Addresses are part of the prompts, and a relay answers a repeat for free.
PEER_TRIES = 5
READER = """Two reports answer this question: {question}

Which would you rather be handed, and why? Reply with one JSON object:
{{"reasons": "...", "preferred": "A" or "B"}}

===== Report A =====
{}

===== Report B =====
{}"""


def drift_corpus(folder):
    """The releases and the old documents as pages, with no link to a real host."""
    drift = SHARED / "data/drift"
    rows = [json.loads(line) for line in (drift / "releases.jsonl").open()]
    for path in sorted((drift / "docs").rglob("*.md")):
        name = path.relative_to(drift / "docs").with_suffix("")
        rows.append({"title": " ".join(name.parts), "text": path.read_text()})
    with (folder / "drift.jsonl").open("w") as corpus:
        for row in rows:
            text = re.sub(r"\]\(https?://[^)]*\)", "]", row["text"])
            text = re.sub(r"(https?://[\w.-]+)", r"\1.example", text)
            page = {"id": row["title"].replace(" ", "-"), "title": row["title"], "text": text}
            print(json.dumps(page), file=corpus)
    return folder / "drift.jsonl"


async def peer(server, name, report):
    """Its last call streams, and after two silent minutes it gives up and saves an empty report.
    A relay keeps a reply that came too late, so the next try has it at once."""
    options = ["--url", server.url, "--question", QUESTIONS[name][1], "--timeout", "3000"]
    for _ in range(PEER_TRIES):
        if report.exists() and report.read_text():
            return report.read_text()
        with report.with_suffix(".json").open("w") as figures:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, SHARED / "tools/peer-research.py", *options, "--report", report),
                stdout=figures,
            )
            assert await process.wait() == 0
    raise TimeoutError(f"The peer wrote no report on question {name}.")


async def ours(server, name, database_url, corpus, report):
    server.reset()
    settings = {"INSIGHTGAP_MODEL_TIMEOUT_SECONDS": "3600", "INSIGHTGAP_RUN_MINUTES": "240"}
    effort = "deep" if name == "deep" else "thorough"
    async with started(database_url, **server.settings(), **settings) as bot:
        result = await bot.run(["research", QUESTIONS[name][1], "--effort", effort], channel=name)
    report.write_text(result["report"])
    pages = {row["id"]: row["text"].split() for row in map(json.loads, corpus.open())}
    verbatim = sum(
        " ".join(each["quote"].split()) in " ".join(pages[each["source"].rpartition("/")[2]])
        for each in result["citations"]
    )
    figures = server.stats() | {"quotes": len(result["citations"]), "verbatim": verbatim}
    report.with_suffix(".json").write_text(json.dumps(figures | {"result": result}))
    print(name, result["status"], figures, result["notes"], flush=True)
    return result["report"].rpartition("\n---\n")[0]  # Its last line tells what the run cost.


async def read_blind(model_url, name, reports, reasons):
    order = random.Random(name).sample(sorted(reports), 2)
    texts = (re.sub(r"(?i)insightgap|gpt.researcher", "", reports[each]) for each in order)
    asked = {"role": "user", "content": READER.format(*texts, question=QUESTIONS[name][1])}
    async with httpx.AsyncClient(timeout=3600, trust_env=False) as client:
        body = {"model": "reader", "messages": [asked]}
        reply = await client.post(f"{model_url}/chat/completions", json=body)
    said = reply.json()["choices"][0]["message"]["content"]
    reasons.write_text(f"A is {order[0]}.\n{said}\n")
    preferred = order["AB".index(re.findall(r'"preferred":\s*"([AB])"', said)[-1])]
    print(f"{name}: A is {order[0]}, and the reader prefers {preferred}.", flush=True)
    return preferred


async def main(model_url, database_url, folder, names):
    corpora = {"scifact": SHARED / "data/scifact/corpus.jsonl", "drift": drift_corpus(folder)}

    async def compared(name, server):
        corpus = corpora[QUESTIONS[name][0]]
        own = await ours(server, name, database_url, corpus, folder / f"ours{name}.md")
        if not name.isdigit():
            return None
        reports = {"ours": own, "peer": await peer(server, name, folder / f"peer{name}.md")}
        return await read_blind(model_url, name, reports, folder / f"reader{name}.txt")

    with ExitStack() as stack:
        relay = urlsplit(model_url).port
        servers = {
            name: stack.enter_context(loopback(corpora[corpus], port, relay_port=relay))
            for port, (name, (corpus, _)) in enumerate(QUESTIONS.items(), FIRST_PORT)
            if name in names
        }
        preferred = await asyncio.gather(*(compared(*each) for each in servers.items()))
    print(f"Ours is preferred on {preferred.count('ours')} of {sum(map(bool, preferred))}.")


if __name__ == "__main__":
    model_url, folder = os.environ["OPENAI_BASE_URL"], Path(sys.argv[1]).resolve()
    folder.mkdir(exist_ok=True)
    isolate_environment(os.environ)
    # All runs share this process, where a page would be late only for waiting behind the others.
    searches._PATIENT_SECONDS = searches._LONGEST_SECONDS = 600
    with temporary_cluster(durable=False) as cluster:
        asyncio.run(main(model_url, cluster.url, folder, sys.argv[2:] or HELD_OUT))
