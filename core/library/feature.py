"""What the library contributes to the bot."""

from functools import partial

from core.chat.feature import Feature
from core.library import commands
from core.library.adding import add, sync
from core.library.browsing import get_original, list_documents, search_documents
from core.library.erasure import eraser
from core.library.indexing import FILL_VECTORS, fill_vectors, sweep_vectors
from core.library.library import Library
from core.library.links import SYNC_LINK, sweep_links, sync_link
from core.library.names import suggest
from core.library.removal import erase_upload, remove
from core.library.sharing import share, unshare


def feature(library: Library) -> Feature:
    return Feature(
        commands={
            commands.ADD: partial(add, library),
            commands.LIST: list_documents,
            commands.SEARCH: partial(search_documents, library),
            commands.GET: partial(get_original, library),
            commands.REMOVE: partial(remove, library),
            commands.SHARE: partial(share, library),
            commands.SYNC: partial(sync, library),
            commands.UNSHARE: partial(unshare, library),
        },
        jobs={FILL_VECTORS: partial(fill_vectors, library), SYNC_LINK: partial(sync_link, library)},
        sweeps=(partial(sweep_vectors, library), sweep_links),
        suggesters={commands.DOCUMENTS: suggest},
        on_file_deleted=partial(erase_upload, library),
        erasers=(eraser(library),),
    )
