"""What Discord refuses in a message or a modal with code 50035. Each check lists the faults."""

from urllib.parse import urlsplit

ROW, BUTTON, SELECT, TEXT_INPUT, LABEL = 1, 2, 3, 4, 18


def check_message(body):
    """Takes the JSON body of Create Message, of an edit, or of an interaction's reply."""
    embeds = body.get("embeds") or []
    rows = body.get("components") or []
    faults = [
        *size("content", body.get("content") or "", 0, 2000),
        *size("nonce", str(body.get("nonce") or ""), 0, 25),
        *size("embeds", embeds, 0, 10),
        *size("embeds, summed", "".join(text for e in embeds for _, text, _ in texts(e)), 0, 6000),
        *size("components", rows, 0, 5),
        *size("attachments", body.get("attachments") or [], 0, 10),
        *distinct("custom_id", [b.get("custom_id") for r in rows for b in r.get("components", [])]),
    ]
    for embed in embeds:
        faults += embed_faults(embed)
    for row in rows:
        faults += row_faults(row)
    if not ((body.get("content") or "").strip() or embeds or rows or body.get("attachments")):
        faults.append("the message is empty")
    return faults


def check_modal(data):
    """Takes the `data` of a callback of type 9."""
    labels = data.get("components") or []
    inputs = [label.get("component") or {} for label in labels]
    faults = [
        *size("custom_id", data.get("custom_id", ""), 1, 100),
        *size("title", data.get("title", "").strip(), 1, 45),
        *size("components", labels, 1, 5),
        *distinct("custom_id", [one.get("custom_id") for one in inputs]),
    ]
    for label, one in zip(labels, inputs, strict=True):
        if label.get("type") != LABEL or one.get("type") not in (SELECT, TEXT_INPUT):
            faults.append("a modal holds labelled inputs")
        faults += size("label", label.get("label", "").strip(), 1, 45)
        if label.get("description") is not None:
            faults += size("description", label["description"], 1, 100)
        faults += size("custom_id", one.get("custom_id", ""), 1, 100)
        faults += select_faults(one) if one.get("type") == SELECT else text_input_faults(one)
    return faults


def size(name, value, least, most):
    """Text is counted in UTF-16 units, the strictest count that Discord might use."""
    found = len(value.encode("utf-16-le")) // 2 if isinstance(value, str) else len(value)
    return [] if least <= found <= most else [f"{name}: {found} is outside {least} to {most}"]


def distinct(name, values):
    given = [value for value in values if value is not None]
    return [] if len(given) == len(set(given)) else [f"{name} is repeated"]


def texts(embed):
    yield "title", embed.get("title") or "", 256
    yield "description", embed.get("description") or "", 4096
    yield "footer", (embed.get("footer") or {}).get("text", ""), 2048
    yield "author", (embed.get("author") or {}).get("name", ""), 256
    for field in embed.get("fields") or []:
        yield "field name", field.get("name", ""), 256
        yield "field value", field.get("value", ""), 1024


def embed_faults(embed):
    faults = size("fields", embed.get("fields") or [], 0, 25)
    for name, text, limit in texts(embed):
        faults += size(name, text, 0, limit)
        if name.startswith("field") and not text.strip():
            faults.append(f"{name} is required")
    if not any(text.strip() for _, text, _ in texts(embed)):
        faults.append("an embed is empty")
    if embed.get("url") is not None:
        faults += url_faults(embed["url"], 2048)
    return faults


def url_faults(url, limit):
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or "." not in (parts.hostname or "") or " " in url:
        return ["url is not well formed"]
    return size("url", url, 1, limit)


def row_faults(row):
    buttons = row.get("components") or []
    faults = size("row", buttons, 1, 5)
    if [one.get("type") for one in buttons] == [SELECT]:  # Beside anything else it is refused.
        (menu,) = buttons
        faults += size("placeholder", menu.get("placeholder", ""), 0, 150)
        return faults + size("custom_id", menu.get("custom_id", ""), 1, 100) + select_faults(menu)
    for button in buttons:
        if row.get("type") != ROW or button.get("type") != BUTTON:
            faults.append("components are rows of buttons")
        faults += size("label", (button.get("label") or "").strip(), 1, 80)
        if button.get("style") == 5:
            faults += url_faults(button.get("url", ""), 512)
        elif button.get("style") in (1, 2, 3, 4):
            faults += size("custom_id", button.get("custom_id", ""), 1, 100)
        else:
            faults.append("a button's style is unknown")
    return faults


def text_input_faults(one):
    faults = [
        *size("value", one.get("value") or "", 0, min(one.get("max_length", 4000), 4000)),
        *size("placeholder", one.get("placeholder") or "", 0, 100),
    ]
    if one.get("style") not in (1, 2):
        faults.append("an input's style is unknown")
    if "label" in one:
        faults.append("an input inside a label has no label of its own")
    return faults


def select_faults(one):
    options = one.get("options") or []
    faults = size("options", options, max(1, one.get("max_values", 1)), 25)
    faults += distinct("value", [option.get("value") for option in options])
    for option in options:
        faults += size("option label", option.get("label", "").strip(), 1, 100)
        faults += size("option value", option.get("value", ""), 1, 100)
    if one.get("required", True) and one.get("min_values", 1) == 0:
        faults.append("a required select needs at least one value")
    return faults
