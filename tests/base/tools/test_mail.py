import socket
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from adapters.tools.mail import compose
from core.base.errors import Problem
from core.base.outside.exports import Document, Paragraph, statement
from core.base.text.plain import one_line
from core.base.tools.effects import Mail
from core.features.actions import toolbox
from core.features.artifacts.artifacts import save_artifact
from core.features.artifacts.records import STORED_DOCUMENT
from tests.standins.smtp import MailServer, Microsoft365, Received

MAIL = {"to": "vendor@example.org", "subject": "Größe 報告", "body": "First\n.\nLast ünd all\n"}
HEADERS = {"From", "To", "Subject", "Message-ID", "Date", "MIME-Version"}
HEADERS |= {"Content-Type", "Content-Transfer-Encoding"}


def report(words):
    return Document(title="Log report", blocks=(Paragraph((statement(words),)),))


async def save(desk, words, replaces=None):
    channel = (await desk.caller()).channel
    async with desk.bot.database.transaction() as db:
        return await save_artifact(
            db, channel, report(words), kind="report", author="slack:U1", replaces=replaces
        )


@pytest.mark.parametrize("scheme", ["smtp", "smtp+starttls", "smtps"])
async def test_a_mail_arrives_as_it_was_approved(open_desk, scheme, tmp_path, monkeypatch):
    async with MailServer(scheme) as server:
        desk = await open_desk(**server.settings())
        if server.authority:
            untrusted = await desk.do("send_email", MAIL, approve=True)
            assert untrusted.status == "failed" and "certificate" in untrusted.problem.cause
            server.authority.cert_pem.write_to_path(tmp_path / "ca.pem")
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
            wrong = await open_desk(**server.settings("wrong"))
            assert "password" in (await wrong.do("send_email", MAIL, approve=True)).problem.cause
        assert "answered" in await desk.outside.mailer.check()
        outcome = await desk.do("send_email", MAIL, approve=True)
    (got,) = server.received
    assert (got.sender, got.recipients) == ("bot@example.org", [MAIL["to"]])
    assert (got.message["Subject"], got.body) == (MAIL["subject"], MAIL["body"])
    assert got.message["Message-ID"] == outcome.output["message_id"]
    assert got.secure == (scheme != "smtp")


async def test_starttls_never_falls_back_to_plain_text(open_desk, mail):
    url = f"smtp+starttls://127.0.0.1:{mail.port}"
    desk = await open_desk(**{**mail.settings(), "SMTP_URL": url})
    assert (await desk.do("send_email", MAIL, approve=True)).status == "failed"
    assert not mail.received


@pytest.fixture
def trust(tmp_path, monkeypatch):
    def trusted(server):
        server.authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        return server

    return trusted


@pytest.fixture
async def microsoft(trust):
    async with Microsoft365() as server:
        yield trust(server)


async def test_a_password_never_crosses_the_internet_in_the_clear(
    open_desk, mail, trust, monkeypatch
):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.1", *a, **k))

    async def send(server, url):
        url = url.replace("smtp+starttls", "smtp").replace("127.0.0.1", "mail.example.org")
        desk = await open_desk(**server.settings() | {"SMTP_URL": url})
        return await desk.do("send_email", MAIL, approve=True)

    async with MailServer("smtp+starttls") as secure:
        assert (await send(trust(secure), secure.settings()["SMTP_URL"])).status == "done"
    assert secure.received[0].secure
    refused = await send(mail, f"smtp://bot:hunter22@127.0.0.1:{mail.port}")
    assert "STARTTLS" in refused.problem.cause and not mail.received


@pytest.mark.parametrize("more", [{}, {"SMTP_OAUTH_REFRESH_TOKEN": Microsoft365.REFRESH_TOKEN}])
async def test_microsoft_365_refuses_a_password_and_takes_oauth(open_desk, microsoft, more):
    by_password = await open_desk(**microsoft.settings())
    refusal = (await by_password.do("send_email", MAIL, approve=True)).problem
    assert "basic authentication is disabled" in refusal.cause and "OAuth" in refusal.remedy

    desk = await open_desk(**microsoft.oauth_settings(), **more)
    assert "took the OAuth token" in await desk.outside.mailer.check()
    assert (await desk.do("send_email", MAIL, approve=True)).status == "done"
    assert [got.recipients for got in microsoft.received] == [[MAIL["to"]]]


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"SMTP_OAUTH_CLIENT_SECRET": "the-secrets-id"}, "Invalid client secret"),
        ({"SMTP_OAUTH_REFRESH_TOKEN": "1.AQ-last-year"}, "has expired"),
        (
            {"EMAIL_FROM": "ceo@example.org"},
            "ceo@example.org: 535 5.7.3 Authentication unsuccessful",
        ),
        ({"SMTP_OAUTH_CLIENT_ID": ""}, "Set SMTP_OAUTH_CLIENT_ID."),
        ({"SMTP_OAUTH_TOKEN_URL": "http://login.example.org/token"}, "not an https://"),
    ],
)
async def test_the_doctor_says_what_is_wrong_with_oauth(open_desk, microsoft, wrong, named):
    desk = await open_desk(**microsoft.oauth_settings() | wrong)

    with pytest.raises(Problem) as raised:
        await desk.outside.mailer.check()

    assert named in str(raised.value)
    assert "dXNlcj1" not in str(raised.value)  # How the sign-in begins in base64.


async def test_a_drop_after_the_final_dot_is_unknown_and_a_new_try_has_the_same_id(desk, mail):
    mail.answer = None
    assert (await desk.do("send_email", MAIL, approve=True)).status == "unknown"
    assert len(mail.received) == 1
    mail.answer, mail.drops_at_quit = "250 Queued", True
    for key in ("k", "another"):
        assert (await desk.do("send_email", MAIL, approve=True, key=key)).status == "done"
    first, again, other = (got.message["Message-ID"] for got in mail.received)
    assert first == again != other


async def test_refusals_are_failures_and_a_partial_one_names_who_got_nothing(desk, mail):
    mail.unknown = {"gone@example.org"}
    alone = await desk.do("send_email", {**MAIL, "to": "gone@example.org"}, approve=True)
    both = await desk.do(
        "send_email", {**MAIL, "to": ["gone@example.org", MAIL["to"]]}, approve=True
    )
    mail.answer = "451 Try later"
    later = await desk.do("send_email", MAIL, approve=True)
    await mail.__aexit__()
    down = await desk.do("send_email", MAIL, approve=True)
    assert [each.status for each in (alone, both, later, down)] == [
        "failed",
        "done",
        *["failed"] * 2,
    ]
    assert both.notes == ("The mail did not go to gone@example.org: 550 No such user",)
    assert [got.recipients for got in mail.received] == [both.output["accepted"]] == [[MAIL["to"]]]


async def test_a_container_greets_with_a_full_name_and_greylisting_means_later(
    desk, mail, monkeypatch
):
    monkeypatch.setattr("socket.getfqdn", lambda: "15b0717dc4c2")
    mail.greylisted = {MAIL["to"]}
    assert "Try again later" in (await desk.do("send_email", MAIL, approve=True)).problem.remedy
    mail.greylisted = set()
    assert (await desk.do("send_email", MAIL, approve=True)).status == "done"


async def test_neither_a_subject_nor_an_address_adds_a_recipient(desk, mail):
    for to in (
        "a@example.org, b@example.org",
        "a@example.org\r\nBcc: b@example.org",
        "a@example.org\n",
        ["a@example.org", "Ben <b@example.org>"],
        "=?utf-8?q?b=40example.org=2C?=@example.org",
        [],
    ):
        assert (await desk.check("send_email", {**MAIL, "to": to})).problem.code == "bad_arguments"
    await desk.do("send_email", {**MAIL, "subject": "Hi\r\nBcc: b@example.org"}, approve=True)
    (got,) = mail.received
    assert got.recipients == [MAIL["to"]] and set(got.message) == HEADERS
    assert got.message["Subject"] == "Hi Bcc: b@example.org"


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.text(max_size=300).filter(one_line))
@example("=?utf-8?q?Hi=0ABcc:_b@example.org?=")
@example("Hi\u2028Bcc: b@example.org" + " é" * 100)
def test_any_subject_is_one_header_that_reads_as_it_was_shown(subject):
    mail = Mail(to=("a@example.org",), subject=subject, body="", files=(), key="k")
    content = compose(mail, "bot@example.org", "<k@example.org>")
    message = Received("", [], content, False).message
    assert set(message) == HEADERS and message["Subject"] == one_line(subject)


async def test_the_attached_version_is_the_one_that_was_approved(desk, mail):
    artifact = await save(desk, "We keep logs for 180 days.")
    wanted = {**MAIL, "attachments": [{"artifact": artifact.id, "format": "md"}, str(artifact.id)]}
    call = await desk.check("send_email", wanted)
    shown = await toolbox.show(desk.services, call)
    await save(desk, "We keep logs for ever.", replaces=artifact.id)
    assert (await desk.execute(call, approve=True)).status == "done"
    files = mail.received[0].files
    assert files["log-report.md"] == shown.files[0].content and b"180" in files["log-report.md"]
    assert files["log-report.pdf"].startswith(b"%PDF")
    assert (await desk.check("send_email", wanted)).hash != call.hash
    assert (await desk.check("send_email", wanted, channel="other")).problem.code == "not_found"


async def test_a_mail_whose_attachment_or_sender_changed_is_not_sent(open_desk, desk, mail):
    artifact = await save(desk, "We keep logs for 180 days.")
    call = await desk.check("send_email", {**MAIL, "attachments": [artifact.id]})
    renamed = await open_desk(**{**mail.settings(), "EMAIL_FROM": "ceo@example.org"})
    assert (await renamed.execute(call, approve=True)).problem.code == "changed"
    async with desk.bot.database.connection() as db:
        erased = STORED_DOCUMENT.dump(replace(artifact.document, blocks=()))
        await db.execute("UPDATE artifact_versions SET document = %s", [erased])
    assert (await desk.execute(call, approve=True)).problem.code == "changed"
    assert not mail.received


async def test_a_mistyped_setting_is_named_without_its_password(open_desk):
    for url in ("imap://a:hunter2@127.0.0.1", "smtp://a:12/hunter2@127.0.0.1", "127.0.0.1:25"):
        desk = await open_desk(SMTP_URL=url, EMAIL_FROM="bot@example.org")
        off = (await desk.run("tools send_email"))["tools"][0]["off"]
        assert "SMTP_URL is not" in off and "hunter2" not in off
