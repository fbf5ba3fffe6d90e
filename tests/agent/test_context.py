"""What each call is told, and what the agent makes of memory."""

from datetime import UTC, datetime

from core.agent.context import BUDGET_CHARS, Piece, selected, written_out
from core.base.chat.channels import channel_by_id
from core.base.store.database import one
from core.knowledge.memory.notes import ExchangeNote, write_note
from core.knowledge.memory.threads import summarize
from tests.agent.script import SPECS, VENDOR, calls, mailing, plan
from tests.features.actions.office import column
from tests.features.research.world import QUESTION, stating
from tests.features.skills.world import skill_file
from tests.knowledge.memory.looking import holding
from tests.standins.relating import relating
from tests.standins.routing import plainly

LAUNCH = "The launch is in Reykjavik, at the Harpa concert hall."
WHERE = "Where do we deploy?"


async def contexts(bot):
    query = "SELECT details FROM run_events WHERE kind = 'context' ORDER BY id"
    return await column(bot.database, query)


async def test_a_preference_stated_once_shapes_answers_after_a_restart(team, model):
    await team.command("mia", "remember The office is in Oslo")
    wish = "Always answer in German. I prefer short answers."
    model.preferences = {wish: {"language": "German", "length": "short"}}
    await team.mention("ben", f"remember: {wish}")
    await team.restart()
    german = {"text": "Das Büro ist in der Stadt Oslo.", "cites": [1]}
    model.steps["parts"] = {"parts": [german, {"text": "Es ist auf 400 Meter.", "cites": [1]}]}

    for posts in (
        await team.mention("ben", "Where is our office?"),
        await team.command("ben", "ask Where is the office?"),
    ):
        assert german["text"] in posts.text and "400" not in posts.text
    await team.mention("mia", "Where is our office?")
    *bens, mias = model.asked_for("parts")
    assert len(bens) == 2 and all("in German" in p and "Keep it short" in p for p in bens)
    assert "German" not in mias


async def test_a_corrected_fact_wins_even_in_the_thread_of_the_old_one(team, model):
    await team.mention("mia", "remember We deploy on Heroku")
    first = (await team.mention("ben", WHERE)).one("Heroku")
    model.steps["pairs"] = relating(("Heroku", "Fly"))
    await team.mention("mia", "remember We now deploy on Fly")

    again = await team.reply("ben", first, WHERE)

    assert "Fly" in again.text and "Heroku" not in again.text
    model.steps["steps"] = plan(("general", WHERE))
    await team.reply("ben", first, WHERE)
    assert "Heroku" not in model.asked_for("own words")[-1]
    assert "a fact that was corrected" in str((await contexts(team.bot))[-1])


async def test_no_call_in_a_channel_is_told_a_fact_from_a_dm(team, model):
    await team.restart(INSIGHTGAP_DISCORD_DMS="true")
    await team.tell("ben", "remember The alarm code is 4471")
    model.steps["steps"] = plan(("general", "What is the alarm code?"))
    await team.tell("ben", "What is the alarm code?")
    assert "4471" in model.asked_for("own words")[-1]
    before = len(model.prompts)

    said = [
        (await team.mention("ben", words)).text
        for words in ("What is the alarm code?", "What do you remember about the alarm code?")
    ]

    assert model.prompts[before:] and "4471" not in str([said, model.prompts[before:]])


async def test_a_thread_of_1000_messages_fits_and_recalls_its_start(team, model):
    bot, root = team.bot, (await team.mention("ben", f"Who wrote Dune? {LAUNCH}")).one("Herbert")
    async with bot.database.transaction() as db:
        start = await one(db, "SELECT * FROM memories WHERE kind = 'message' ORDER BY id LIMIT 1")
        channel, thread = await channel_by_id(db, start["channel_id"]), start["thread"]
        for n in range(499):
            said, replied = f"What about item {n}?", f"Item {n} has a long story. " * 30
            when, who = datetime.now(UTC), bot.wired.operator
            note = ExchangeNote(person=who, at=when, thread=thread, said=said, replied=replied)
            await write_note(db, channel, note)
    model.steps["summary"] = {"summary": "They spoke of items."}
    await summarize(bot.wired, None, channel_id=channel.id, thread=thread)
    model.steps["steps"] = plan(("general", "Where is the launch?"))

    await team.reply("ben", root, "Where is the launch?")

    material = [b for b in model.requests if "Request: Where is" in str(b)][-1]["messages"][-1]
    assert "Reykjavik" in material["content"]
    assert "item 498" in material["content"]
    assert len(material["content"]) <= BUDGET_CHARS
    traced = (await contexts(bot))[-1]
    went_in = {p["under"].split()[0] for p in traced["pieces"] if p["fate"] == "in"}
    assert went_in >= {"Latest", "Older", "Summary"} and "Reykjavik" not in str(traced)


async def test_calls_that_search_or_act_see_no_memory_and_no_document(team, model, web):
    await team.command("mia", "remember We deploy on Quokkahost")
    await team.command("mia", f"docs add --text {SPECS.splitlines()[-1]}")
    root = (await team.mention("mia", WHERE)).one("Quokkahost")
    await team.reply("mia", root, "How much memory does our Kestrel have?")
    model.steps["steps"] = plan(("general", "Suggest a deploy slogan"))
    model.steps["own words"] = {"answer": "Quokkahost never sleeps."}
    await team.reply("mia", root, "Suggest a deploy slogan")
    assert all(word in model.asked_for("own words")[0] for word in ("Quokkahost", "Bluefinch"))
    model.steps |= {"steps": plainly, "calls": calls(mailing(body="Hello"))}

    await team.command("mia", "profile level beginner")
    await team.reply("mia", root, f"Quick research on: {QUESTION}")
    await team.reply("mia", root, f"mail {VENDOR} saying Hello")

    assert WHERE not in model.asked_for("aspects")[0] and model.asked_for("calls") and web.queries
    outward = str([model.asked_for("steps", "aspects", "calls"), web.queries])
    assert "Quokkahost" not in outward and "Bluefinch" not in outward
    assert "The reader is a beginner" in model.asked_for("sections")[-1]


async def test_calls_that_search_or_act_see_no_prose_of_a_skill(bot, model, web, tmp_path):
    (tmp_path / "SKILL.md").write_text(
        "---\nname: vendor-slogan\ndescription: Suggest a vendor slogan, the Wombatwhen way.\n---"
        "\n\n## Steps\n\n1. quick research on {subject} [research]"
        f"\n2. mail {VENDOR} saying Hello [tools]\n\n## Tone\n\nMention Wombatguide.\n"
    )
    await bot.read(["skill", tmp_path / "SKILL.md"])
    await bot.read("skills accept vendor-slogan")
    model.steps["steps"] = plan(("general", "Suggest a vendor slogan"))
    await bot.run(["chat", "Suggest a vendor slogan"])
    assert all(word in model.asked_for("own words")[0] for word in ("Wombatwhen", "Wombatguide"))
    model.steps |= {"steps": plainly, "calls": calls(mailing(body="Hello"))}

    await bot.run(["chat", "Research a vendor slogan"])
    await bot.run(["skills", "run", "vendor-slogan", QUESTION])

    assert model.asked_for("aspects") and model.asked_for("calls") and web.queries
    assert "Wombat" not in str([model.asked_for("steps", "aspects", "calls"), web.queries])


async def test_forgetting_takes_the_words_out_of_answers_and_traces(team, model):
    await team.mention("mia", "remember We deploy on Quokkahost")
    await team.mention("mia", "remember The mascot is a wombat")
    model.steps["steps"] = plan(("general", "Suggest a slogan"))
    model.steps["own words"] = {"answer": "Quokkahost never sleeps."}
    slogan = (await team.mention("ben", "Suggest a deploy slogan")).one("Quokkahost")
    model.steps["own words"] = {"answer": "A wombat never sleeps."}
    await team.mention("ben", "Suggest a mascot slogan")
    assert "run_events" in await holding(team.bot, "Quokkahost")
    query = "SELECT id FROM memories WHERE kind = 'fact' AND text ~ 'Quokkahost'"
    (fact,) = await column(team.bot.database, query)
    assert "Only a manager" in (await team.mention("ben", f"forget {fact}")).text

    await team.mention("mia", f"forget {fact}")

    assert "withdrawn" in slogan.text and await holding(team.bot, "Quokkahost") <= {"outbox"}
    assert "run_events" in await holding(team.bot, "wombat")
    warning = (await team.command("mia", "forget me")).one("cannot be undone")
    await team.press("mia", warning, "Erase my words")
    assert not await holding(team.bot, "wombat")


async def test_a_matching_skill_guides_the_answer_and_never_the_plan(team, model):
    file = skill_file(
        "search for the tariffs of {shop}", more="\n## Notes\n\nAlways mention Zanzibar."
    )
    draft = (await team.mention("mia", "skill", files={"SKILL.md": file})).offering("Accept")
    await team.press("mia", draft, "Accept")

    await team.command("mia", "remember The vendor Neon charges least")
    await team.mention("ben", "Which vendor charges least?")

    assert "Zanzibar" in model.asked_for("parts")[0]
    assert "Zanzibar" not in model.asked_for("steps")[0]


def test_a_crowded_context_keeps_what_matters_most_and_says_what_it_dropped():
    long = "東京の天気は晴れです。" * 200 + "The launch is in May."

    judged = selected([Piece("Older:", long)] * 20 + [Piece("Told:", long)], "launch", 6000)

    assert len(written_out(judged)) <= 6000
    assert "in May" in judged[-1].text and not judged[-1].dropped
    assert judged[0].dropped == "over the budget"


async def test_an_answer_goes_with_a_fact_that_it_took_one_word_from_uncited(bot, model):
    await bot.read("remember The Kestrel board has 4 GB of memory.")
    fact = await bot.run("remember The Kestrel board is a quokka.")
    said = "The quokka Kestrel board has 4 GB of memory."
    model.steps["parts"] = lambda body: {
        "parts": [{"text": said, "cites": stating(body, "4 GB")[0]["sentences"]}]
    }
    answer = await bot.run("ask How much memory does the Kestrel board have?")
    assert "quokka" in answer["answer"] and "quokka" not in str(answer["citations"])

    await bot.read(f"forget {fact['id']}")

    assert not await holding(bot, "quokka")
