"""A small web about four vendors, and skills to import."""

from tests.standins.model import Fault, prompt_of
from tests.standins.web import Page

PRICES = {"Neon": 19, "Turso": 29, "Xata": 8, "Nile": 15}


def publish(site):
    urls = {
        name: site.serve(
            f"/{name}",
            f"<!doctype html><title>{name} pricing plans</title><article><p>The pricing plans of"
            f" {name} begin at {price} dollars a month. {name} lists its latest releases each"
            " week, and its competitors compare themselves with them.</p></article>",
        )
        for name, price in PRICES.items()
    }

    def search(_):
        query = queries(site)[-1]
        named = [name for name in urls if name in query] or ["Neon"]
        return Page({"results": [{"url": urls[n], "title": n, "content": n} for n in named]})

    site.route("/search", search)


def queries(site):
    return [visit.query["q"] for visit in site.visits_to("/search")]


def drafting(body):
    """A model for which all that it is shown is alike, and the vendor varies. It does nothing else."""
    listed, _, latest = prompt_of(body).partition("Latest: ")
    if not listed.startswith("A team may keep"):
        return Fault(400, "Nothing was scripted.")
    alike = list(range(1, listed.count("\n[") + 1))
    return {"alike": alike, "varying": [name for name in PRICES if name in latest]}


def skill_file(*steps, name="prices", more=""):
    listed = "\n".join(f"{n}. {step}" for n, step in enumerate(steps, start=1))
    head = f"---\nname: {name}\ndescription: Find what a vendor charges.\n---"
    return f"{head}\n\n## Steps\n\n{listed}\n{more}".encode()


LOOK_UP = "search the web for the pricing plans of {vendor}"
MAILING = skill_file(LOOK_UP, "mail the summary to buyer@example.org")
