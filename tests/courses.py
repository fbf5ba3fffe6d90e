"""Reading on two topics: a handbook, and a small web with a search engine."""

from tests.standins.web import Page

HANDBOOK = {
    "Sharding in production": (
        "Our sharding key is the tenant, codenamed Zanzibar. Each shard holds at most 400 tenants"
        " before the balancer splits it. Splits happen on Sunday nights under a maintenance flag."
    ),
    "Introduction to sharding": (
        "Sharding spreads the rows of one table over several servers. A router reads the key of"
        " each query and picks the server. Joins across servers are slow and best avoided."
    ),
    "Resharding": (
        "Sharding plans age, so ranges move between machines while traffic continues. The mover"
        " copies a snapshot first and replays the journal afterwards. Writers pause for 2 seconds."
    ),
    "Hot partitions": (
        "With sharding, one celebrity customer can overload a single machine. Salting appends a"
        " random suffix that scatters such writes. Readers must then gather every suffix."
    ),
    "Backups": (
        "Sharding makes a consistent backup harder, since clocks differ between hosts. A coordinator"
        " places a barrier in every log. Restores are rehearsed each quarter by the storage crew."
    ),
}
PAGES = {
    "Advanced replication tuning": (
        "Replication lag grows when the standby replays slower than the primary writes. Prefetching"
        " blocks during recovery hides disk latency. Compression shrinks the stream on narrow links."
    ),
    "Replication slots": (
        "A replication slot keeps log segments until a consumer has confirmed them. An abandoned"
        " slot can fill the whole disk. Limit retention to 50 gigabytes to stay safe."
    ),
    "An introduction to replication": (
        "Replication keeps copies of a database on several machines. The primary accepts writes and"
        " ships its changes onward. A standby applies them in order and can serve reads."
    ),
    "Synchronous replication": (
        "Synchronous replication makes a commit wait for an acknowledgement. No confirmed payment is"
        " lost when the primary burns. The price is one network round trip for every transaction."
    ),
    "Logical replication": (
        "Logical replication sends changed rows instead of disk blocks. Publications name the tables"
        " that subscribers receive. Sequences and schema changes are left behind."
    ),
    "Failover": (
        "Replication allows failover, in which a standby is promoted. Fencing stops the former"
        " leader from taking writes. A witness breaks ties between two data centres."
    ),
    "Growing tomatoes": (
        "Tomatoes want six hours of sun and deep watering twice a week. Pinch out side shoots to"
        " keep the plants tidy. Mulch holds moisture in the soil through the summer."
    ),
}


def handbook(sections=HANDBOOK):
    return "\n\n".join(f"## {title}\n\n{words}" for title, words in sections.items()).encode()


def publish(site, pages=PAGES):
    """Every search finds all the pages, and one that is gone. Gives their addresses by title."""
    urls = {
        title: site.serve(
            "/" + title.replace(" ", "-"),
            f"<!doctype html><title>{title}</title><article><p>{words}</p></article>",
        )
        for title, words in pages.items()
    }
    listed = urls | {"Replication, moved": site.url("/gone")}
    results = [{"url": url, "title": title, "content": title} for title, url in listed.items()]
    site.route("/search", lambda _: Page({"results": results}))
    return urls


def queries(site):
    return [visit.query["q"] for visit in site.visits_to("/search")]
