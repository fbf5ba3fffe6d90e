"""A mail as the bytes that go to the server."""

from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import formatdate

from core.actions.tools.builtin.mail import Mail
from core.text.plain import one_line

# Seven bits pass every server. Headers that are set raw are not decoded and folded anew.
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
_TYPES = {
    "pdf": ("application", "pdf"),
    "docx": ("application", "vnd.openxmlformats-officedocument.wordprocessingml.document"),
    "md": ("text", "markdown"),
}


def compose(mail: Mail, sender: str, message_id: str) -> bytes:
    message = EmailMessage(_POLICY)
    message.set_raw("From", sender)
    message.set_raw("To", ",\r\n ".join(mail.to))
    message.set_raw("Subject", _subject(one_line(mail.subject)))
    message.set_raw("Message-ID", message_id)
    message["Date"] = formatdate(usegmt=True)
    message.set_content(mail.body)
    for file in mail.files:
        kind, subtype = _TYPES[file.name.rpartition(".")[2]]
        params = {"charset": "utf-8"} if kind == "text" else None
        message.add_attachment(file.content, kind, subtype, filename=file.name, params=params)
    return message.as_bytes()


def _subject(subject: str) -> str:
    # Left as it is, "=?utf-8?q?=0A?=" would be decoded into a line break that nobody approved.
    if subject.isascii() and "=?" not in subject:
        return subject
    return Header(subject, "utf-8", header_name="Subject").encode(linesep="\r\n")
