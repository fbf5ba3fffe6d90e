"""What tools and approvals add to the bot."""

from functools import partial

from core.base.chat.router import Action, Feature
from core.base.services import Services
from core.base.tools import audit
from core.features.actions import approvals, approvers, cards, commands, decisions, governance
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
            cards.WITHDRAW_ACTION: Action(handler=decisions.withdraw),
            cards.CONFIRM_ACTION: Action(handler=partial(decisions.confirm, services)),
            cards.AGAIN_ACTION: Action(handler=partial(decisions.run_again, services)),
            cards.EDIT_ACTION: Action(handler=partial(decisions.edit, services)),
        },
        jobs={approvals.EXECUTE: partial(approvals.execute, services)},
        graphs=(graph,),
        sweeps=(approvals.expire, approvals.notice_lost, approvals.remind, approvals.revive),
        suggesters={"approvals": decisions.suggest_approvals},
        withdrawers={ATTACHMENTS: approvals.withdraw_attachments, CALLS: approvals.withdraw_calls},
        erasers=(audit.ERASER, approvals.ERASER),
    )
