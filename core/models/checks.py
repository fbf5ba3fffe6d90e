"""For `doctor`. Each check says in a sentence what works, or raises Problem."""

import asyncio

from pydantic import BaseModel

from core.errors import Problem
from core.models.chat import TIMEOUT_SECONDS, prompt_for
from core.models.embedding import Embedder
from core.models.reading import Unreadable, read_reply
from core.models.server import ChatServer


class Greeting(BaseModel):
    word: str


async def check_chat_model(
    server: ChatServer, model: str, timeout_seconds: float = TIMEOUT_SECONDS
) -> str:
    """One real call of a few dozen tokens. It needs no database."""
    prompt = prompt_for(model, Greeting, "Greet the user in one word.", "Hello.")
    try:
        async with asyncio.timeout(timeout_seconds):
            read_reply(Greeting, (await server.complete(prompt)).text)
    except TimeoutError as error:
        raise Problem(
            "model_timeout",
            f"The model {model} did not answer within {timeout_seconds:g} seconds.",
            "Check that the server is not overloaded or still loading the model.",
        ) from error
    except Unreadable as error:
        raise Problem(
            "model_bad_reply",
            f"The model {model} answers, but not in JSON.",
            "Set INSIGHTGAP_MODEL to a model that follows instructions.",
        ) from error
    return f"{model} answers in the form asked for."


async def check_embedder(embedder: Embedder) -> str:
    text, alike, unlike = await embedder.embed(
        ["The database is slow.", "Queries to the database take long.", "Roses bloom in June."]
    )
    if text @ alike <= text @ unlike:
        raise Problem(
            "embedder_broken",
            f"The vectors of {embedder.name} do not tell related texts from unrelated ones.",
            "Set INSIGHTGAP_EMBEDDING_MODEL to a model that is made for sentence embeddings.",
        )
    return f"{embedder.name} gives vectors of {len(text)} dimensions."
