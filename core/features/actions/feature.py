"""What tools and approvals add to the bot."""

from collections.abc import Sequence
from functools import partial

from core.base.chat.router import Action, Feature
from core.base.services import Services
from core.base.tools import audit
from core.base.tools.audit import Audit
from core.base.tools.catalog import Catalog, ToolServers
from core.base.tools.toolbox import Toolbox
from core.features.actions import approvals, approvers, cards, commands, decisions, governance
from core.features.actions.builtin.local import (
    CALCULATOR,
    Sandbox,
    file_tools,
    python_tool,
    time_tool,
)
from core.features.actions.builtin.messages import Mailer, mail_tool, posting_tool
from core.features.actions.builtin.pages import page_tool
from core.features.actions.builtin.web import Forms, Issues, submitting_tools, web_tools
from core.features.actions.calls import do, graph_of
from core.features.actions.records import ATTACHMENTS, CALLS


def feature(services: Services) -> Feature:
    graph = graph_of(services)
    approve, reject = partial(decisions.approve, services), partial(decisions.reject, services)
    return Feature(
        commands={
            commands.TOOLS: partial(governance.list_tools, services),
            commands.ENABLE: partial(governance.switch, services, enabled=True),
            commands.DISABLE: partial(governance.switch, services, enabled=False),
            commands.LEVEL: partial(governance.set_level, services),
            commands.GRANT: partial(governance.grant, services),
            commands.REVOKE: governance.revoke,
            commands.AUDIT: governance.show_audit,
            commands.AUDIT_ERASE: governance.erase,
            commands.DO: partial(do, graph),
            commands.APPROVALS: partial(decisions.list_approvals, services),
            commands.APPROVE: partial(decisions.spoken, approve),
            commands.REJECT: partial(decisions.spoken, reject),
            commands.APPROVERS: partial(approvers.set_or_show, services),
        },
        actions={
            cards.APPROVE_ACTION: Action(handler=approve),
            cards.REJECT_ACTION: Action(handler=reject),
            cards.WITHDRAW_ACTION: Action(handler=partial(decisions.withdraw, services)),
            cards.CONFIRM_ACTION: Action(handler=partial(decisions.confirm, services)),
            cards.AGAIN_ACTION: Action(handler=partial(decisions.run_again, services)),
            cards.EDIT_ACTION: Action(handler=partial(decisions.edit, services)),
        },
        jobs={
            approvals.EXECUTE: partial(approvals.execute, services),
        },
        graphs=(graph,),
        sweeps=(
            partial(approvals.expire, services),
            partial(approvals.notice_lost, services),
            approvals.remind,
            approvals.revive,
        ),
        suggesters={"approvals": decisions.suggest_approvals},
        withdrawers={ATTACHMENTS: approvals.withdraw_attachments, CALLS: approvals.withdraw_calls},
        erasers=(audit.ERASER, approvals.ERASER),
    )


def toolbox(
    services: Services,
    *,
    sandbox: Sandbox,
    mailer: Mailer,
    forms: Forms,
    issues: Issues,
    servers: ToolServers,
    secrets: Sequence[str],
) -> Toolbox:
    """The built-in tools and those of the MCP servers."""
    database, browser = services.database, services.browser
    built_in = (
        CALCULATOR,
        time_tool(database),
        python_tool(sandbox),
        *web_tools(browser),
        *file_tools(database),
        mail_tool(services, mailer),
        *submitting_tools(browser, forms, issues),
        posting_tool(services),
        page_tool(services),
    )
    return Toolbox(database, Catalog(database, built_in, servers), Audit(secrets))
