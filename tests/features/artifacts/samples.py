"""Documents to store and export."""

from core.base.chat.message import bold, code, link
from core.base.outside.exports import (
    Bullets,
    Cited,
    Document,
    Heading,
    Paragraph,
    Quote,
    Source,
    Table,
    statement,
)

LONG_URL = "https://example.org/benchmarks/" + "a1b2c3d4e5" * 14 + "?run=7&view=all"
GUIDE = "https://example.org/guide"
SQL = "CREATE INDEX ON items\n    USING hnsw (embedding vector_l2_ops);"


def said(*pieces, cites=()):
    return (statement(*pieces, cites=cites),)


def report(title="Should we move our search to pgvector?"):
    answer = (
        statement("Yes, up to about five million vectors.", cites=[1]),
        statement("Past that, building the index takes hours, and sources disagree.", cites=[2, 3]),
    )
    options = (
        (said("pgvector"), said("Runs in the database that we have.", cites=[1]), said("12 ms")),
        (said("A hosted service"), said("Scales further, at a price.", cites=[3]), said("9 ms")),
    )
    findings = (
        said(bold("Speed."), " Queries took 12 ms at the 95th percentile.", cites=[1]),
        said("Raising ", code("maintenance_work_mem"), " shortens the build.", cites=[2]),
    )
    return Document(
        title=title,
        subtitle="Research report · 3 March 2026 · thorough",
        blocks=(
            Paragraph(answer, "lead"),
            Heading("Findings"),
            Bullets(findings),
            Paragraph(said(SQL, cites=[2]), "code"),
            Heading("The options", 2),
            Table(("Option", "Why", "Latency"), options),
            Heading("Disagreements"),
            Quote(2),
            Quote(3),
            Heading("Next actions"),
            Bullets((said("Read ", link("the guide", GUIDE), "."), said("Try it.")), numbered=True),
            Paragraph(said("Nothing was found about costs after 2025."), "note"),
        ),
        sources=(
            Source(
                name=LONG_URL,
                url=LONG_URL,
                title="Vector search in Postgres, measured",
                dated="2025-11-02",
                remark="High credibility: it publishes its method.",
                quotes=(
                    Cited(1, "With five million vectors, queries took 12 ms."),
                    Cited(2, "Building the index took four hours.", "p. 4"),
                ),
            ),
            Source(name=GUIDE, url=GUIDE, quotes=(Cited(3, "The index builds in minutes."),)),
        ),
        closing="9 model calls, 21,400 tokens.",
    )


def chinese():
    return Document(
        title="我们应该改用向量数据库吗？",
        blocks=(
            Heading("结论"),
            Paragraph(said("五百万条向量以内，查询只需 12 毫秒。", cites=[1])),
        ),
        sources=(Source(name="测试.pdf", quotes=(Cited(1, "查询耗时十二毫秒。", "p. 2"),)),),
        sources_heading="来源",
        language="zh",
    )


def everywhere(words):
    """The same outside text in every place that takes any."""
    prose = (*said(words, cites=[1]), *said(words))
    source = Source(name=words, title=words, remark=words, quotes=(Cited(1, words, words),))
    return Document(
        title=words,
        subtitle=words,
        blocks=(
            *(Heading(words), Paragraph(prose), Bullets((prose,)), Quote(1)),
            Paragraph(prose[:1], "code"),
            Table((words, "b"), ((prose, prose),)),
        ),
        sources=(source,),
        closing=words,
        language=words,
    )
