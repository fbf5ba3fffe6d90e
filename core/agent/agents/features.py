"""The agents that hand a step to a feature: research, roadmaps and artifacts.

Research and a roadmap are runs of their own, below the request's.
"""

import re
from dataclasses import replace

from core.agent.errands import report_meant
from core.agent.job import AgentJob
from core.agent.plan import Work, failed
from core.agent.thread import conversation_of, gist_of
from core.base.chat.message import Message, bold, paragraph, say
from core.base.errors import Problem
from core.base.outside.exports import Document, Paragraph, documents_in
from core.base.runs.records import plain
from core.base.text.plain import shorten
from core.features.artifacts import records
from core.features.artifacts.artifacts import (
    Format,
    Output,
    present_artifact,
    save_artifact,
    title_of,
)
from core.features.research.feature import research_as_child
from core.features.research.queries import LINK, public_turns
from core.features.research.report import opening, report_buttons
from core.features.roadmaps.feature import graph_of, wanted_for
from core.features.roadmaps.records import find
from core.knowledge.provenance import memory_ids

_FORMATS: dict[Format, str] = {"docx": r"docx|word", "md": r"markdown|md", "pdf": r"pdf"}
NUMBER = re.compile(r"\bartifact #?(\d{1,12})\b", re.IGNORECASE)
_NO_SUBJECT = re.compile(r"(?:this|that|it)?(?: (?:further|more|deeply|in depth))?\W*", re.I)
_TITLE_CHARS = 120


async def research(job: AgentJob) -> Work:
    question, key = await _research_question(job), f"step:{job.step.n}"
    async with conversation_of(job.run) as here:
        thread = await public_turns(here)
    links = tuple(
        link for link in LINK.findall(job.asked.words) if link in f"{question} {job.task}"
    )
    found = await research_as_child(
        job.services, job.run, key, question, job.step.effort, thread=thread, links=links
    )
    if found.failure:
        return failed(found.failure)
    if not found.artifact_id:
        remark = "The research found no evidence."
        remark = "The research was cancelled." if found.status == "cancelled" else remark
        return Work(status="empty", message=say(remark), remark=remark, notes=found.notes)
    async with job.run.transaction() as db:
        report = await records.find(db, job.run.channel.id, found.artifact_id)
        blocks = (paragraph(bold(report.document.title)), *opening(report.document))
        key = f"report:{job.run.id}:{job.step.n}"
        message = Message(blocks=blocks, buttons=report_buttons(report), key=key)
        output = Output("md") if job.run.can_ask else None
        presented = await present_artifact(job.services, db, report, message, output)
    return replace(
        gist_of(report),
        status="done" if found.status == "done" else "partial",
        message=presented.message,
        fields={"researched": question},
        notes=found.notes,
    )


async def make_artifact(job: AgentJob) -> Work:
    """Keep a result as a file, or fetch one that was kept. No model writes any of it."""
    artifact = await _kept(job, await job.material())
    message = say(bold(title_of(artifact)), f" · {artifact.kind}, artifact {artifact.id}")
    async with job.run.transaction() as db:
        output = Output(format_in(job.task) or "pdf")
        presented = await present_artifact(job.services, db, artifact, message, output)
    return Work(
        message=presented.message,
        remark=f"Artifact {artifact.id}: {title_of(artifact)}",
        documents=tuple(documents_in(artifact.document)),
        artifact=artifact.id,
        notes=presented.notes,
    )


def format_in(words: str) -> Format | None:
    named = (each for each, cue in _FORMATS.items() if re.search(rf"\b(?:{cue})\b", words, re.I))
    return next(named, None)


async def _research_question(job: AgentJob) -> str:
    """Never from an earlier step's result, since it goes to search engines."""
    named = job.topic if _NO_SUBJECT.fullmatch(job.step.task) else job.step.task
    if named and not await job.run.answer(f"question:{job.step.n}:subject"):
        return named
    if answer := await job.ask_person("subject", "What should I research?"):
        return answer
    raise Problem("no_question", "I do not know what to research.", "Name the subject.")


async def make_roadmap(job: AgentJob) -> Work:
    asked = await job.run.answer(f"question:{job.step.n}:topic")
    wanted = wanted_for(asked["text"] if asked else job.step.task, web=job.step.web)
    graph, title = graph_of(job.services), f"Roadmap: {wanted.topic}"
    child = await job.run.child(f"step:{job.step.n}", graph, title=title, input=plain(wanted))
    if child.failure:
        return failed(child.failure)
    result = child.result
    message = next(iter(result.messages), say("No roadmap was made."))
    if not (made := plain(result.fields).get("roadmap")):
        return Work(
            status="empty", message=message, remark="I made no roadmap.", notes=result.notes
        )
    async with job.run.transaction() as db:
        roadmap = await find(db, job.run.channel.id, made["id"])
    return Work(
        message=message,
        remark=f"Roadmap {roadmap.id}: {roadmap.topic}",
        documents=tuple({each for step in roadmap.steps for each in step.lesson.document_ids}),
        fields={"roadmap": made},
        notes=result.notes,
    )


async def _kept(job: AgentJob, material: Work) -> records.Artifact:
    channel, named = job.run.channel, NUMBER.search(job.task)
    whole = material.artifact if len(job.handed) <= 1 else None
    document = await _document(job, material) if material.prose else None
    async with job.run.transaction() as db:
        if wanted := int(named[1]) if named else whole:
            return await records.find(db, channel.id, wanted)
        if document:
            author, run = job.run.person.key, str(job.run.id)
            return await save_artifact(db, channel, document, kind="note", author=author, run=run)
        if found := await records.search(db, channel.id, report_meant(job.step), 1):
            return found[0]
    cause = "I have no result to keep, and this channel has no artifact with those words."
    raise Problem("not_found", cause, "Ask a question first, or list them with `artifacts`.")


async def _document(job: AgentJob, material: Work) -> Document:
    prose = (replace(each, drew_on=material.entries) for each in material.prose)
    sources = (
        replace(each, document_id=memory_ids([each.name]).pop())
        if each.name in material.memories
        else each
        for each in material.sources
    )
    return Document(
        title=shorten(await job.title(), _TITLE_CHARS),
        blocks=tuple(Paragraph((each,)) for each in prose),
        sources=tuple(sources),
    )
