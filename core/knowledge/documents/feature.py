"""What documents contribute to the bot."""

from functools import partial

from core.base.chat.events import Role
from core.base.chat.router import Action, Feature
from core.base.services import Services
from core.knowledge.documents import commands
from core.knowledge.documents.additions import (
    CONNECT_ACTION,
    REPLACE_ACTION,
    add,
    confirm_readers,
    confirm_replacing,
    sync,
)
from core.knowledge.documents.arrivals import sweep_arrivals
from core.knowledge.documents.catalog import suggest
from core.knowledge.documents.indexing import (
    FILL_VECTORS,
    REREAD,
    fill_vectors,
    reread,
    sweep_outdated,
    sweep_vectors,
)
from core.knowledge.documents.links import SYNC_LINK, sweep_links, sync_link
from core.knowledge.documents.listings import get_original, list_documents, search_documents
from core.knowledge.documents.sharing import (
    erase_upload,
    eraser,
    remove,
    share,
    sweep_gone,
    unshare,
)


def feature(services: Services) -> Feature:
    return Feature(
        commands={
            commands.ADD: partial(add, services),
            commands.LIST: list_documents,
            commands.SEARCH: partial(search_documents, services),
            commands.GET: partial(get_original, services),
            commands.REMOVE: partial(remove, services),
            commands.SHARE: partial(share, services),
            commands.SYNC: partial(sync, services),
            commands.UNSHARE: partial(unshare, services),
        },
        actions={
            CONNECT_ACTION: Action(
                handler=partial(confirm_readers, services), role=Role.ADMIN, slow=True
            ),
            REPLACE_ACTION: Action(handler=confirm_replacing, role=Role.MANAGER, slow=True),
        },
        jobs={
            FILL_VECTORS: partial(fill_vectors, services),
            REREAD: partial(reread, services),
            SYNC_LINK: partial(sync_link, services),
        },
        sweeps=(
            partial(sweep_vectors, services),
            sweep_outdated,
            sweep_links,
            partial(sweep_arrivals, services),
            partial(sweep_gone, services),
        ),
        suggesters={commands.DOCUMENTS: suggest},
        on_file_deleted=partial(erase_upload, services),
        erasers=(eraser(services),),
    )
