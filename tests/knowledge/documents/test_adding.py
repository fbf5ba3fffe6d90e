import asyncio
import io
import json
import zipfile

from core.base.chat.events import FileDeleted, Role
from core.base.chat.message import Subject
from core.base.chat.request import Upload
from core.base.errors import Problem
from tests.knowledge.documents.looking import (
    changes,
    hits,
    names,
    quotes,
    sources,
    sql,
    tables_holding,
)


def zipped(**files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, text in files.items():
            writer.writestr(f"{name}.md", text)
    return archive.getvalue()


async def test_a_folder_goes_in_although_one_file_has_a_password(plain_bot, write, shared):
    folder = write("docs/a.md", "Apples are kept cold.").parent
    write("docs/b.pdf", (shared / "data/documents/password.pdf").read_bytes())
    write("docs/deep/c.md", "Cherries are kept dry.")

    added = await plain_bot.run(["docs", "add", folder])

    statuses = {each["name"]: each["status"] for each in added["documents"]}
    assert statuses == {"a.md": "ready", "b.pdf": "refused", "deep/c.md": "ready"}
    assert added["error"]["code"] == "encrypted"
    assert "password" in added["error"]["cause"]
    assert await names(plain_bot) == ["a.md", "deep/c.md"]


async def test_the_same_content_twice_is_one_document_with_both_names(plain_bot, write):
    first = write("policy.md", "We keep logs for 180 days.")
    await plain_bot.run(["docs", "add", first])

    again = await plain_bot.run(["docs", "add", first, write("copy.md", first.read_text())])

    assert changes(again) == {"policy.md": "unchanged", "copy.md": "duplicate"}
    assert await sources(plain_bot, "logs") == ["policy.md"]
    assert await sources(plain_bot, "copy.md") == ["policy.md"]
    assert (await plain_bot.run("docs remove copy.md"))["removed"] == ["policy.md", "copy.md"]
    assert await names(plain_bot) == []


async def test_records_with_the_same_text_are_each_found_by_their_id(plain_bot, write):
    lines = (json.dumps({"id": id, "title": "Logs", "text": "Kept a week."}) for id in ("a1", "b2"))
    await plain_bot.run(["docs", "add", write("faq.jsonl", "\n".join(lines))])

    assert await sources(plain_bot, "b2") == ["b2"]
    await plain_bot.run("docs remove b2")
    assert await sources(plain_bot, "logs") == ["a1"]


async def test_a_new_version_replaces_the_old_and_says_so(plain_bot, write):
    await plain_bot.run(["docs", "add", write("limits.md", "The limit is thirty days.")])

    reply = await plain_bot.read(["docs", "add", write("limits.md", "The limit is 14 days.")])

    assert "replaced the earlier version" in reply
    assert await quotes(plain_bot, "limit") == ["The limit is 14 days."]
    assert await tables_holding(plain_bot, "thirt") == set()


async def test_adding_files_again_names_only_those_that_changed(plain_bot, write):
    same = write("same.md", "Nothing is new here.")
    await plain_bot.run(["docs", "add", same, write("limits.md", "The limit is 30 days.")])
    again = ["docs", "add", same, write("limits.md", "The limit is 14 days.")]

    reply = await plain_bot.read(again)

    assert "1 unchanged" in reply and "limits.md" in reply and "same.md" not in reply
    assert "2 unchanged" in await plain_bot.read(again)


async def test_a_refused_new_version_leaves_the_old_one(plain_bot, write):
    await plain_bot.run(["docs", "add", write("limits.md", "The limit is 30 days.")])

    added = await plain_bot.run(["docs", "add", write("limits.md", "")])

    assert changes(added) == {"limits.md": "empty"}
    assert await quotes(plain_bot, "limit") == ["The limit is 30 days."]


async def test_two_files_of_one_name_in_a_batch_do_not_replace_each_other(plain_bot, write):
    files = write("a/README.md", "About apples."), write("b/README.md", "About pears.")

    added = await plain_bot.run(["docs", "add", *files])

    assert [each["status"] for each in added["documents"]] == ["ready", "refused"]
    assert await quotes(plain_bot, "apples") == ["About apples."]


async def test_the_same_file_added_by_several_at_once_is_one_document(plain_bot, write):
    line = ["docs", "add", write("policy.md", "We keep logs for 180 days.")]

    results = await asyncio.gather(*(plain_bot.run(line) for _ in range(3)))

    assert sorted(changes(r)["policy.md"] for r in results) == ["added", "unchanged", "unchanged"]


async def test_a_missing_file_and_an_empty_folder_are_refused_by_name(plain_bot, tmp_path):
    added = await plain_bot.run(["docs", "add", tmp_path / "nowhere.pdf", tmp_path])

    assert [each["status"] for each in added["documents"]] == ["refused", "refused"]
    assert "nowhere.pdf" in added["error"]["cause"]
    assert (await plain_bot.run("docs add"))["error"]["code"] == "bad_usage"


async def test_pasted_text_is_kept_and_comes_back_as_a_file(chat):
    ana = await chat()
    await ana.run("docs add --name Log retention --text We keep logs for 180 days.")

    (hit,) = (await ana.run("docs search logs"))["hits"]
    (message,) = (await ana.send("docs get log retention")).messages

    assert (hit["source"], hit["quote"]) == ("Log retention", "We keep logs for 180 days.")
    (file,) = message.files
    assert (file.name, file.content) == ("Log retention.md", b"We keep logs for 180 days.")


async def test_the_original_comes_back_byte_for_byte(plain_bot, write):
    content = "Der Preis betrug 15,50 €.\r\n".encode("cp1252")
    await plain_bot.run(["docs", "add", write("preis.txt", content)])

    (message,) = (await plain_bot.result("docs get preis.txt")).messages

    assert [(file.name, file.content) for file in message.files] == [("preis.txt", content)]


async def test_in_a_cards_thread_the_article_is_added(chat, site):
    url = site.serve("/news", "<html><body><p>Postgres 19 drops the money type.</p></body></html>")
    ana = await chat()

    await ana.run("docs add", subject=Subject(kind="card", id="1", url=url))

    (hit,) = (await ana.run("docs search money type"))["hits"]
    assert (hit["source"], hit["url"]) == (url, url)


async def test_chat_users_cannot_name_local_files(chat, write):
    ana = await chat()

    added = await ana.run(f"docs add {write('secret.md', 'The key is under the mat.')}")

    assert added["documents"][0]["status"] == "refused"
    assert (await ana.run("docs list"))["documents"] == []


async def test_members_read_but_change_nothing(chat):
    ana, ben = await chat(), await chat(role=Role.MEMBER)
    await ana.run("docs add --name plan --text Launch in May.")

    for line in ("add --text Hi", "remove plan", "share plan --to workspace", "sync"):
        assert (await ben.run(f"docs {line}"))["error"]["code"] == "not_allowed"
    assert (await ben.run("unshare plan"))["error"]["code"] == "not_allowed"
    assert len((await ben.run("docs search launch"))["hits"]) == 1


async def test_an_upload_that_could_not_be_fetched_is_named(chat):
    ana = await chat()
    lost = Upload(name="big.pdf", ref="F1", problem=Problem("too_large", "Too big.", "Split it."))
    kept = Upload(name="a.md", ref="F2", file=io.BytesIO(b"Apples."))

    added = await ana.run("docs add", uploads=(lost, kept))

    assert changes(added) == {"big.pdf": "too_large", "a.md": "added"}
    assert added["error"]["cause"] == "big.pdf: Too big."


async def test_deleting_a_zip_in_chat_erases_all_that_came_in_it(chat, plain_bot):
    ana = await chat()
    export = Upload(
        name="export.zip", ref="F1", file=io.BytesIO(zipped(a="Quokka one.", b="Quokka two."))
    )
    await ana.run(
        "docs add", uploads=(export, Upload(name="c.md", ref="F2", file=io.BytesIO(b"Stays.")))
    )

    await ana.run(FileDeleted("F1"))

    assert await names(plain_bot, ana.key) == ["c.md"]
    assert await tables_holding(plain_bot, "uokka") == set()


async def test_a_file_deleted_before_its_turn_is_not_added(chat):
    ana = await chat()
    await ana.run(FileDeleted("F1"))

    added = await ana.run(
        "docs add", uploads=(Upload(name="a.md", ref="F1", file=io.BytesIO(b"Oops.")),)
    )

    assert changes(added) == {"a.md": "deleted"}


async def test_removal_leaves_nothing_of_a_document_in_any_table(chat, bot):
    ana = await chat(bot=bot)
    await ana.run("docs add --name plan --text Project Quokka starts in May.")
    await ana.run("docs get plan")
    await sql(
        bot,
        "INSERT INTO model_replies SELECT id, 'x', NULL, 'On Quokka', now() + interval '1 hour'"
        " FROM channels",
    )
    expected = {"documents", "passages", "mentions", "model_replies"}
    assert await tables_holding(bot, "uokka") >= expected

    await ana.run("docs remove plan")

    assert await tables_holding(bot, "uokka") == set()
    assert await sql(bot, "SELECT 1 FROM chunks UNION SELECT 1 FROM postings") == []
    handed_out = await sql(bot, "SELECT message FROM outbox WHERE key LIKE 'original:%'")
    assert handed_out == [{"message": None}]


async def test_deleting_a_documents_row_takes_it_out_of_the_index(plain_bot, write):
    await plain_bot.run(["docs", "add", write("plan.md", "Project Quokka starts in May.")])

    await sql(plain_bot, "DELETE FROM documents")

    assert await tables_holding(plain_bot, "uokka") == set()


async def test_a_name_may_be_short_unless_that_is_ambiguous(plain_bot, write):
    for name in ("a/notes.md", "b/notes.md", "b/Plan.md"):
        write(f"wiki/{name}", f"This is {name}.")
    await plain_bot.run(["docs", "add", write("wiki/top.md", "Top.").parent])

    assert (await plain_bot.run("docs remove notes.md"))["error"]["code"] == "ambiguous"
    assert (await plain_bot.run("docs remove c/Plan.md"))["error"]["code"] == "not_found"
    assert (await plain_bot.run("docs remove plan.md"))["removed"] == ["b/Plan.md"]
    assert (await plain_bot.run("docs remove wiki"))["documents"] == []
    assert await hits(plain_bot, "notes") == []


async def test_a_note_on_what_was_left_out_names_its_file_once(plain_bot, write):
    page = write("terms.html", "<p>Notice is 30 days.</p><p hidden>It was 90 days.</p>")

    added = await plain_bot.run(["docs", "add", page])

    assert added["notes"] == ["In terms.html, hidden text was left out."]
