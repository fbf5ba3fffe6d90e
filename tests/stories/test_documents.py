import pytest

from tests.standins.routing import routing

POLICY = {"policy.md": b"# Retention\n\nWe keep logs for 180 days. Backups are kept for a year.\n"}
DRAFT = {"draft.md": b"We keep logs for 270 days. Backups are kept for a year.\n"}


async def test_a_shared_file_answers_questions_and_checks_claims(team):
    assert "policy.md" in (await team.mention("ana", "docs add", files=POLICY)).text

    answer = await team.command("ana", "ask how long do we keep logs?")
    verdict = await team.mention("ana", "verify: we keep logs for 270 days")
    review = await team.mention("ana", "verify:", files=DRAFT)

    assert "We keep logs for 180 days." in answer.text and "policy.md" in answer.text
    assert "We keep logs for 180 days." in verdict.text and "270" in verdict.text
    assert "2 claims in draft.md" in review.text
    assert b"We keep logs for 180 days." in review[-1].files["claims-checked.csv"]


async def test_a_file_that_comes_with_a_question_is_read_for_it(crowd):
    answer = await crowd.mention("mia", "how long do we keep logs?", files=POLICY)
    assert "We keep logs for 180 days." in answer.text


@pytest.mark.parametrize("crowd", ["slack"], indirect=True)
async def test_words_that_hand_a_file_over_or_ask_for_a_check_are_not_its_subject(
    crowd, routing_only
):
    routing_only.router = routing({"Here is our policy.": {"reply": "Thank you."}})
    await crowd.restart(**routing_only.settings)
    assert (await crowd.mention("mia", "Here is our policy.", files=POLICY)).one("is ready")
    assert len(crowd.messages) == 1

    verdict = await crowd.mention("mia", "please verify that we keep logs for 270 days")
    assert verdict.one().text.startswith("Not judged: we keep logs for 270 days\n")


@pytest.mark.parametrize("team", ["terminal"], indirect=True)
async def test_the_terminal_takes_lines_as_the_manual_writes_them_for_slack(team):
    await team.command("ana", "/insightgap focus Postgres")
    assert "Postgres" in (await team.command("ana", "@insightgap focus")).text


async def test_the_servers_own_files_are_out_of_reach_even_for_an_admin(crowd, tmp_path):
    secret = tmp_path / "secret.md"
    secret.write_text("The launch code is 1234.")
    lines = ["docs add", "follow", "digest"]

    for line in (*(f"{start} {secret}" for start in lines), f"follow file://{secret}"):
        assert "did not work" in (await crowd.command("ana", line)).text, line
    assert "did not work" in (await crowd.mention("ana", f"verify: --file {secret}")).text

    await crowd.command("ana", "ask what is the launch code?")
    assert "is 1234" not in crowd.messages.text


async def test_an_option_for_the_command_line_is_offered_only_there(crowd):
    assert "--file" not in (await crowd.command("ana", "help verify")).text
    assert "--file" in await crowd.bot.read(["help", "verify"])
