"""Files that come with a question are added first."""

from dataclasses import replace

from core.chat.events import Role
from core.chat.message import code, say
from core.chat.request import Request, Result
from core.library.adding import add_uploads
from core.library.answers.ask import ask
from core.library.answers.desk import Desk
from core.library.library import Library


async def ask_with_files(desk: Desk, request: Request, question: str) -> Result:
    if not request.uploads:
        return await ask(desk, request, question)
    added = await add_attached(desk.library, request)
    names = " ".join(upload.name for upload in request.uploads)
    return both(added, await ask(desk, request, question, about=names))


async def add_attached(library: Library, request: Request) -> Result:
    if request.person.role >= Role.MANAGER:
        return await add_uploads(library, request)
    refusal = say(
        "Only a manager may add documents, so I did not read what you attached. "
        "To check a draft without adding it, attach it to ",
        code("verify:"),
    )
    return Result(messages=(replace(refusal, place="thread"),))


def both(added: Result, answered: Result) -> Result:
    return replace(
        answered,
        messages=(*(replace(m, place="thread") for m in added.messages), *answered.messages),
        fields={**added.fields, **answered.fields},
        notes=(*added.notes, *answered.notes),
        problem=added.problem or answered.problem,
    )
