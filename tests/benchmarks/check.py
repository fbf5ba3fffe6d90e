"""How much faithful text the check keeps and how much unfaithful text it catches, on RAGTruth.

Set OPENAI_BASE_URL, INSIGHTGAP_MODEL and, if needed, OPENAI_API_KEY. With no model, only code's
proofs and the word rules are measured. Each sentence of an answer is a part. The answers have no
citations, so each part cites the sentence of each passage that shares the most words with it.
A sentence that was reworded counts as caught.
"""

import argparse
import asyncio
import json
import os
import random
import re
from pathlib import Path

from core.base.text.sentences import Excerpt, sentence_spans
from core.knowledge.evidence.checker import shared_terms
from core.knowledge.evidence.sources import Evidence
from core.knowledge.evidence.writing import Draft, Part, Verdict, check_all, settled
from tests.benchmarks.shelf import records
from tests.harness import started
from tests.machine import temporary_cluster
from tests.standins.payers import new_payer

DEVELOPED_ON = 20  # The first questions. The others are reported,
READ = 22  # but for this many of their marked answers and of their clean ones.
MARKER = re.compile(r"^(?:(\d+[.)])|[-*•])\s+")


def cases(held_out, size):
    questions = records("answers/answers.jsonl")
    first, others = split(questions[:DEVELOPED_ON]), split(questions[DEVELOPED_ON:])
    # Half have a marked span, or there would be too few unfaithful sentences to count.
    halves = (b[READ:] if held_out else b[:READ] + a for a, b in zip(first, others, strict=True))
    return [case(*pair) for half in halves for pair in half[: size // 2]]


def split(questions):
    """Their marked answers and their clean ones."""
    pairs = [(question, answer) for question in questions for answer in question["answers"]]
    random.Random(0).shuffle(pairs)
    return [[p for p in pairs if bool(p[1]["unfaithful"]) == marked] for marked in (True, False)]


def case(question, answer):
    passages = enumerate(question["passages"], start=1)
    evidence = Evidence.of(*(Excerpt(source=f"passage {n}", text=text) for n, text in passages))
    parts, labels = [], []
    for start, end in whole_sentences(answer["text"]):
        text = answer["text"][start:end]
        marker = MARKER.match(text)
        kind = "text" if not marker else "step" if marker[1] else "item"
        parts.append(Part(kind=kind, text=MARKER.sub("", text), cites=cites(text, evidence)))
        labels.append(any(a < end and start < b for a, b in answer["unfaithful"]))
    return Draft(parts, evidence, question["question"]), labels


def whole_sentences(text):
    spans = []
    for start, end in sentence_spans(text):
        if spans and text[start].islower():  # The splitter cuts after "lbs.".
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def cites(text, evidence):
    """The closest sentence of each passage, since the answers were written from all three."""
    closest = {}
    for n, unit in enumerate(evidence.sentences, start=1):
        closest.setdefault(unit.excerpt, []).append((shared_terms(text, unit.text), -n))
    return sorted(-max(scored)[1] for scored in closest.values())


def report(name, chosen, results):
    rows = [
        {"question": draft.question, "unfaithful": label, "text": part.text, "became": after.text}
        | {"kept": bool(after.text) and not after.repaired}
        for (draft, labels), checked in zip(chosen, results, strict=True)
        for part, label, after in zip(draft.parts, labels, checked.each, strict=True)
    ]
    good, bad = ([r for r in rows if r["unfaithful"] == label] for label in (False, True))
    kept, caught = sum(r["kept"] for r in good), sum(not r["kept"] for r in bad)
    print(
        f"{name}: kept {kept} of {len(good)} faithful ({kept / len(good):.3f}) and dropped"
        f" {sum(not r['became'] for r in good)}; caught {caught} of {len(bad)} unfaithful"
        f" ({caught / len(bad):.3f})"
    )
    return rows


async def main(options):
    chosen = cases(not options.develop, options.answers)
    drafts = [draft for draft, _ in chosen]
    holding = [Verdict(part=n, holds=True) for n in range(1, 1 + sum(len(d.parts) for d in drafts))]
    report("Code's proofs alone", chosen, settled(drafts, holding, ""))
    report("The word rules", chosen, settled(drafts, [], ""))
    settings = {
        k: v for k, v in os.environ.items() if k.startswith(("OPENAI_", "INSIGHTGAP_MODEL"))
    }
    if not settings.get("INSIGHTGAP_MODEL"):
        return
    with temporary_cluster(durable=False) as cluster:
        async with started(cluster.url, **settings) as bot:
            payer = await new_payer(bot.database, person=None)
            calls = (check_all(bot.wired.models, payer, [draft]) for draft in drafts)
            results = [checked for (checked,) in await asyncio.gather(*calls)]
    print(f"{sum(bool(each.unjudged) for each in results)} of {len(results)} were not judged.")
    rows = report("The check", chosen, results)
    options.out.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=80)
    parser.add_argument("--develop", action="store_true", help="use the answers set apart for that")
    parser.add_argument("--out", type=Path, default=Path("check.jsonl"), help="every sentence")
    asyncio.run(main(parser.parse_args()))
