from tests.standins.model import ModelServer

RELEASES = {
    "2.4.0": "Exports can now be scheduled for any weekday.",
    "2.3.0": "Single sign-on is availble on every plan.",
    "2.2.0": "The audit log keeps ninety days of events.",
    "2.1.0": "Webhooks are retried five times.",
}
OWN = " ".join(f"https://github.com/acme/{name}" for name in ("web", "api", "infra", "docs"))


def changelog(releases):
    return "# Changelog\n\n" + "".join(
        f"## {name}\n\n- {text}\n\n" for name, text in releases.items()
    )


def runbook(url):
    words = f"Billing changes are at {url}.\n\nAsk in https://acme.slack.com/x. Our code: {OWN}"
    return {"runbook.md": words.encode()}


async def test_a_changelog_that_a_document_names_is_offered_once_and_a_manager_follows_it(
    crowd, site
):
    url = site.serve("/CHANGELOG.md", changelog(RELEASES))

    offer = (await crowd.mention("ana", "docs add", files=runbook(url))).one("Shall I follow")
    (button,) = offer.buttons
    assert "named in runbook.md" in offer.text and "acme" not in offer.text
    again = await crowd.mention("ana", "docs add", files={"faq.md": f"See {url}".encode()})
    assert not again.containing("Shall I follow")
    listed = (await crowd.command("mia", "sources")).one()
    assert "faq.md, runbook.md" in (await crowd.press("mia", listed, "Suggest sources")).text
    assert "Only a manager" in (await crowd.press("ben", offer, button)).text
    assert not site.visits

    assert "3 items" in (await crowd.press("mia", offer, button)).text
    assert "nothing more" in (await crowd.command("mia", "follow")).text


async def test_a_suggestion_goes_with_its_document(crowd, site):
    added = await crowd.mention("ana", "docs add", files=runbook(site.url("/CHANGELOG.md")))
    offer = added.one("Shall I follow")

    await crowd.command("ana", "docs remove runbook.md")

    assert "withdrawn" in offer.text and not offer.buttons


async def test_a_model_picks_only_among_what_the_documents_name(team):
    await team.command("ana", "docs add --name setup.md --text Run `pip install foo httpx` first.")
    async with ModelServer() as model:
        await team.restart(OPENAI_BASE_URL=model.url, INSIGHTGAP_MODEL="test")
        model.script({"numbers": [2, 7, 0]})

        offer = (await team.command("ana", "follow")).one()

    assert offer.buttons == ["Follow pypi:httpx"]


async def test_only_a_new_section_of_a_changelog_is_news(team, site):
    url = site.serve("/changelog", changelog(RELEASES))
    await team.command("ana", f"follow {url} --always")
    assert len((await team.command("ana", "digest")).cards) == 3

    mended = {name: text.replace("availble", "available") for name, text in RELEASES.items()}
    restyled = "<html><body>" + "".join(
        f'<h3 id="r{name}">Version {name}</h3><p>{text}</p>'
        for name, text in reversed(mended.items())
    )
    site.serve("/changelog", restyled)
    assert "Nothing new" in (await team.command("ana", "digest")).text

    site.serve(
        "/changelog", f"{restyled}<h3>Version 2.5.0</h3><p>API keys expire after a year.</p>"
    )
    (card,) = (await team.command("ana", "digest")).cards
    assert "2.5.0" in card.text and "API keys expire" in card.text
