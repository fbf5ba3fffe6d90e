"""What Slack refuses in a message or a view. Each check returns Slack's error, or None."""

import json

WHOLE_MESSAGE = 11_000  # Undocumented. Refusals have been seen from 11,341 characters of text.
STYLES = {"bold", "italic", "strike", "code", "underline", "unlink"}


class Refused(Exception):
    pass


def check_message(payload):
    """Takes the arguments of chat.postMessage, chat.postEphemeral or chat.update."""
    blocks = payload.get("blocks") or []
    text = payload.get("text") or ""
    if not blocks and not text:
        return "no_text"
    if length(text) > 4000:
        return "msg_too_long"
    try:
        blocks = json.loads(blocks) if isinstance(blocks, str) else blocks
        check_blocks(blocks, 50, MESSAGE_BLOCKS)
    except (Refused, KeyError, TypeError, ValueError, AttributeError):
        return "invalid_blocks"
    return "msg_blocks_too_long" if characters_in(blocks) > WHOLE_MESSAGE else None


def check_view(view):
    try:
        view = json.loads(view) if isinstance(view, str) else view
        need(view["type"] in ("modal", "home"))
        check_blocks(view["blocks"], 100, MESSAGE_BLOCKS | {"input": check_input})
        check_string(view.get("private_metadata", ""), 3000, least=0)
        check_string(view.get("callback_id", ""), 255, least=0)
        if view["type"] == "modal":
            need("title" in view)
            need("submit" in view or all(block["type"] != "input" for block in view["blocks"]))
            for name in {"title", "submit", "close"} & view.keys():
                check_text(view[name], 24)
    except (Refused, KeyError, TypeError, ValueError, AttributeError):
        return "invalid_arguments"
    return None


def length(text):
    """The strictest count that Slack might use. It refuses a lone surrogate, as JSON parsers do."""
    return len(text.encode("utf-16-le")) // 2


def characters_in(value):
    if isinstance(value, list):
        return sum(map(characters_in, value))
    if not isinstance(value, dict):
        return 0
    shown = [value[key] for key in ("text", "url") if isinstance(value.get(key), str)]
    return sum(map(length, shown)) + characters_in(list(value.values()))


def need(condition):
    if not condition:
        raise Refused


def only(value, *keys):
    need(value.keys() <= {"type", *keys})


def check_string(text, limit, least=1):
    need(isinstance(text, str) and least <= length(text) <= limit)


def check_list(items, limit):
    need(isinstance(items, list) and 1 <= len(items) <= limit)


def check_distinct(items, key):
    ids = [item[key] for item in items if key in item]
    need(len(ids) == len(set(ids)))
    for one in ids:
        check_string(one, 255)


def check_text(text, limit, mrkdwn=False):
    need(text["type"] == "plain_text" or (mrkdwn and text["type"] == "mrkdwn"))
    only(text, "text", "emoji" if text["type"] == "plain_text" else "verbatim")
    check_string(text["text"], limit)


def check_blocks(blocks, limit, kinds):
    need(isinstance(blocks, list) and len(blocks) <= limit)
    check_distinct(blocks, "block_id")
    for block in blocks:
        kinds[block["type"]](block)


def check_section(block):
    only(block, "block_id", "text", "fields", "accessory", "expand")
    need("text" in block or "fields" in block)
    if "text" in block:
        check_text(block["text"], 3000, mrkdwn=True)
    if "fields" in block:
        check_list(block["fields"], 10)
        for field in block["fields"]:
            check_text(field, 2000, mrkdwn=True)
    if "accessory" in block:
        check_button(block["accessory"])


def check_header(block):
    only(block, "block_id", "text")
    check_text(block["text"], 150)


def check_context(block):
    only(block, "block_id", "elements")
    check_list(block["elements"], 10)
    for element in block["elements"]:
        check_text(element, 3000, mrkdwn=True)


def check_actions(block):
    only(block, "block_id", "elements")
    check_list(block["elements"], 25)
    check_distinct(block["elements"], "action_id")
    for element in block["elements"]:
        (check_overflow if element["type"] == "overflow" else check_button)(element)


def check_overflow(menu):
    only(menu, "action_id", "options", "confirm")
    need(2 <= len(menu["options"]) <= 5)
    for option in menu["options"]:
        check_text(option["text"], 75)
        check_string(option["value"], 150)


def check_button(button):
    only(button, "text", "action_id", "value", "url", "style", "confirm", "accessibility_label")
    need(button["type"] == "button" and button.get("style") in (None, "primary", "danger"))
    check_text(button["text"], 75)
    for key, limit in (("value", 2000), ("url", 3000), ("action_id", 255)):
        if key in button:
            check_string(button[key], limit)


def check_rich_text(block):
    only(block, "block_id", "elements")
    need(block["elements"])
    for element in block["elements"]:
        if element["type"] == "rich_text_list":
            only(element, "style", "elements", "indent", "offset", "border")
            need(element["style"] in ("bullet", "ordered") and element["elements"])
            for item in element["elements"]:
                check_rich_run(item, "rich_text_section")
        else:
            check_rich_run(
                element, "rich_text_section", "rich_text_quote", "rich_text_preformatted"
            )


def check_rich_run(run, *kinds):
    only(run, "elements", "border")
    need(run["type"] in kinds and run["elements"])
    for leaf in run["elements"]:
        if leaf["type"] in ("user", "usergroup"):
            only(leaf, f"{leaf['type']}_id", "style")
            check_string(leaf[f"{leaf['type']}_id"], 255)
            continue
        need(leaf["type"] in ("text", "link") and leaf.get("style", {}).keys() <= STYLES)
        only(leaf, "text", "style", *(["url"] if leaf["type"] == "link" else []))
        check_string(leaf["url" if leaf["type"] == "link" else "text"], WHOLE_MESSAGE)
        need(leaf.get("text") != "")


def check_input(block):
    only(block, "block_id", "label", "element", "hint", "optional", "dispatch_action")
    for name in {"hint"} & block.keys() | {"label"}:
        check_text(block[name], 2000)
    element = block["element"]
    check_distinct([element], "action_id")
    if "placeholder" in element:
        check_text(element["placeholder"], 150)
    if element["type"] == "plain_text_input":
        only(element, "action_id", "initial_value", "multiline", "max_length", "placeholder")
        need(1 <= element.get("max_length", 3000) <= 3000)
        check_string(element.get("initial_value", ""), 3000, least=0)
    else:
        check_choices(element)


def check_choices(element):
    only(element, "action_id", "options", "initial_options", "placeholder")
    check_list(element["options"], {"checkboxes": 10, "multi_static_select": 100}[element["type"]])
    check_distinct(element["options"], "value")
    for option in element["options"]:
        check_text(option["text"], 75, mrkdwn=element["type"] == "checkboxes")
        check_string(option["value"], 150)
    if "initial_options" in element:
        need(element["initial_options"])
        need(all(option in element["options"] for option in element["initial_options"]))


MESSAGE_BLOCKS = {
    "section": check_section,
    "header": check_header,
    "context": check_context,
    "actions": check_actions,
    "rich_text": check_rich_text,
    "divider": lambda block: only(block, "block_id"),
}
