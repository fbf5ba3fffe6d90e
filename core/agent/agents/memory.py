"""Memory as a step of a plan. A message that is only about memory needs no run."""

from core.agent.erasure import note_memories
from core.agent.job import Agent, Job
from core.agent.memories import FORGET, KEEP, RECALL, about_memory
from core.agent.work import Work
from core.chat.results import messages_of
from core.memory.showing import show_recalled
from core.runs.values import plain
from core.text.plain import one_line


async def _work(job: Job) -> Work:
    """What it finds goes to the asker alone, as with `recall`, and to no later step."""
    mind, task = job.desk.mind, one_line(job.task)
    # Only people's words become memories: not a planner's rewording, nor an imported skill's.
    theirs = task in one_line(job.asked.text) and job.asked.may_run_code
    async with job.request() as request:
        result = await about_memory(mind, request, task, may_erase=False) if theirs else None
        result = result or await show_recalled(mind, request, query=task)
    fields = plain(result.fields)
    found = [*fields.get("memories", ()), *fields.get("events", ())]
    await note_memories(job.run, [f"memory {each['id']}" for each in found])
    await job.run.post(f"memory:{job.step.n}", messages_of(result)[0])
    if "id" in fields:
        return Work(remark=f"Remembered, as memory {fields['id']}.")
    remark = "What I remember went to the asker alone, and nothing was stored or erased."
    return Work(status="empty" if not found else "done", remark=remark)


AGENT = Agent(
    name="memory",
    does="only when told to remember or forget something, or asked what it remembers.",
    opening=f"{KEEP}|{FORGET}|{RECALL}",
    work=_work,
)
