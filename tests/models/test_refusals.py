"""Refusals that vendors send with HTTP 400, where OpenAI has a status of its own."""

import pytest

from adapters.models.chat import OpenAIChat
from core.errors import Problem
from core.models.checks import check_chat_model
from tests.standins.model import Fault


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("API key not valid. Please pass a valid API key.", "model_key"),
        ("Your credit balance is too low to access the Anthropic API.", "model_no_credit"),
    ],
)
async def test_a_bad_key_or_an_empty_account_is_named_at_the_first_request(server, message, code):
    server.otherwise = Fault(400, message)
    chat = OpenAIChat(server.url, "sk-secret")

    with pytest.raises(Problem) as raised:
        await check_chat_model(chat, "big")
    await chat.close()

    assert (raised.value.code, len(server.requests)) == (code, 1)
