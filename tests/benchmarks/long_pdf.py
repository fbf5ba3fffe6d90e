"""How soon a 300-page PDF is found by keyword, and with how much memory.

`docs add` runs in a process of its own, start-up included, while this one keeps searching. The
memory is that of the program and its parser together, without Postgres. The pages are SciFact's
abstracts, about 4,500 characters each.
"""

import asyncio
import subprocess
import tempfile
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.benchmarks.shelf import records
from tests.harness import environment, program, started
from tests.machine import temporary_cluster

PAGES = 300
LINES = 50
LAST_WORDS = "The zeppelin lands at noon."


def pdf_of(pages):
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 595 842]"
        " /Resources << /Font << /F 3 0 R >> >> >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for lines in pages:
        shown = "".join(f"<{line.encode('ascii', 'ignore').hex()}> Tj T* " for line in lines)
        stream = f"BT /F 10 Tf 14 TL 60 780 Td {shown}ET"
        objects.append(f"<< /Type /Page /Parent 2 0 R /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = (
        f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    )
    return (body + table + trailer).encode()


def long_pdf():
    abstracts = (record["text"] for record in records("scifact/corpus.jsonl")[:1500])
    lines = [line for text in abstracts for line in (*textwrap.wrap(text, 100), "")]
    lines[PAGES * LINES - 1] = LAST_WORDS
    return pdf_of([lines[page * LINES : (page + 1) * LINES] for page in range(PAGES)])


def megabytes(process):
    total = 0
    with suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total / 1e6


async def watch(bot, adding):
    start, peak, found_after = time.perf_counter(), 0, None
    while adding.poll() is None or not found_after:
        ended = adding.poll() is not None
        peak = max(peak, megabytes(adding))
        if not found_after and (hits := (await bot.run("docs search zeppelin"))["hits"]):
            found_after = time.perf_counter() - start
            print(f"Found on {hits[0]['where']} after {found_after:.1f} s (target: 10 s)")
        assert found_after or not ended, "docs add ended, and the text is not found"
        await asyncio.sleep(0.1)
    print(f"Vectors done after {time.perf_counter() - start:.1f} s")
    print(f"Peak memory {peak:.0f} MB (target: 500 MB)")


async def main():
    with temporary_cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.pdf"
        path.write_bytes(long_pdf())
        async with started(cluster.url, INSIGHTGAP_EMBEDDING_MODEL="off") as bot:
            with psutil.Popen(
                program("docs", "add", path),
                env=environment(DATABASE_URL=cluster.url),
                stdout=subprocess.DEVNULL,
            ) as adding:
                await watch(bot, adding)


if __name__ == "__main__":
    asyncio.run(main())
