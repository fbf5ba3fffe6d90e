"""What documents contribute to the bot."""

from functools import partial

from core.base.chat.events import Role
from core.base.chat.router import Action, Feature
from core.base.services import Services
from core.knowledge.documents import (
    additions,
    catalog,
    commands,
    indexing,
    links,
    listings,
    sharing,
)


def feature(services: Services) -> Feature:
    return Feature(
        commands={
            commands.ADD: partial(additions.add, services),
            commands.LIST: listings.list_documents,
            commands.SEARCH: partial(listings.search_documents, services),
            commands.GET: partial(listings.get_original, services),
            commands.REMOVE: partial(sharing.remove, services),
            commands.SHARE: partial(sharing.share, services),
            commands.SYNC: partial(additions.sync, services),
            commands.UNSHARE: partial(sharing.unshare, services),
        },
        actions={
            additions.CONNECT_ACTION: Action(
                handler=partial(additions.confirm_readers, services), role=Role.ADMIN, slow=True
            ),
            additions.REPLACE_ACTION: Action(
                handler=additions.confirm_replacing, role=Role.MANAGER, slow=True
            ),
        },
        jobs={
            indexing.FILL_VECTORS: partial(indexing.fill_vectors, services),
            indexing.REREAD: partial(indexing.reread, services),
            links.SYNC_LINK: partial(links.sync_link, services),
        },
        sweeps=(
            partial(indexing.sweep_vectors, services),
            indexing.sweep_outdated,
            links.sweep_links,
            partial(indexing.sweep_arrivals, services),
            partial(sharing.sweep_gone, services),
        ),
        suggesters={commands.DOCUMENTS: catalog.suggest},
        on_file_deleted=partial(sharing.erase_upload, services),
        erasers=(sharing.eraser(services),),
    )
