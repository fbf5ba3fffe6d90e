"""Made-up news on a few clearly different subjects."""

import re

DATABASES = {
    "Postgres learns to vacuum indexes in parallel": "Vacuum now cleans several indexes of a table at once. Large Postgres databases finish maintenance sooner and queries stay fast.",
    "Choosing between B-tree and hash indexes": "A database index trades write speed for read speed. We measured query latency in Postgres with both kinds.",
    "How query planners estimate row counts": "The SQL planner relies on table statistics. Stale statistics make a database choose slow joins.",
    "Replication lag and what causes it": "A Postgres replica applies the write-ahead log in order. Long queries on the standby database delay it.",
    "Connection pools for busy SQL servers": "Each database connection costs memory. A pool lets thousands of clients share a few Postgres backends.",
    "Partitioning a table without downtime": "We split a huge SQL table by month. The database kept serving queries during the migration.",
}
GARDENS = {
    "Pruning roses before the frost": "Cut rose bushes back by a third in autumn. Mulch protects the roots of garden plants in winter.",
    "Tomatoes that thrive on a balcony": "Dwarf tomato plants need deep pots and daily watering. A sunny garden wall ripens the fruit.",
    "Compost in a small garden": "Kitchen scraps and dry leaves rot into rich soil. Turn the heap and your plants will thank you.",
    "Which bulbs to plant for spring flowers": "Tulips and daffodils go into the garden soil in October. The plants bloom as days lengthen.",
}
FOOTBALL = {
    "Late goal settles the cup final": "The striker headed home in stoppage time. Football fans filled the stadium hours before the match.",
    "Goalkeeper signs for a rival club": "The transfer surprised the football league. The coach expects her to start the next match.",
}


def link_of(title, host="news.example"):
    return f"https://{host}/{re.sub('[^a-z0-9]+', '-', title.lower())}"


def items(*subjects, host="news.example"):
    return [
        {"title": title, "description": text, "link": link_of(title, host)}
        for subject in subjects
        for title, text in subject.items()
    ]


def titles(result):
    assert "error" not in result, result["error"]
    return [card["title"] for card in result["cards"]]
