"""How long the review app takes to open a store, and then to answer each kind of request.

    python benchmarks/review.py STORE

It works on a copy, since it gives corrections. docs/review.md has its figures. Each request is
timed over HTTP, straight after a correction, which is when the app has the most to work out.
CPU seconds are the whole process's, with what it does in the background meanwhile.
"""

import json
import shutil
import sys
import tempfile
import threading
import time
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import numpy as np

from reid_core.results.review.session import Session
from reid_flows import review

TURNS = 3


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def requests(ask):
    """One turn at every page."""
    (question,) = ask("question")["questions"]
    one, other = (side["visits"][0] for side in question["sides"])
    pair = {"first": one["key"], "second": other["key"]}
    word = "same" if question["doubt"] == "split" else "different"
    number = ask("answer", {"word": word, **pair})["number"]
    ask("question")
    people = ask("people", order="tracklets", skip=1000)["people"] or ask("people")["people"]
    visit = people[0]["visits"][0]
    period = {"since": visit["from"], "until": visit["until"]} if visit["from"] else {}
    ask("people", camera=visit["camera"], **period)
    ask("people", name=visit["key"])
    ask("person", identity=visit["identity"])
    ask("compare", one=people[0]["identity"], other=people[1]["identity"])
    ask("split", {"key": visit["key"]})
    ask("person", identity=visit["identity"])
    ask("corrections")
    ask("undo", {"number": number})
    ask("overview")


def main(store):
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch, review.listen(0) as listener:
        copy = shutil.copytree(store, Path(scratch, "store"))
        began = clocks()
        server = review.server_for(Session(copy), "token")
        print("Opening took {:.1f} s, and {:.1f} CPU seconds.".format(*clocks() - began))
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()

        def ask(page, body=None, **query):
            query = urlencode(query | {"token": "token"})
            address = f"http://{review.HOST}:{listener.getsockname()[1]}/api/{page}?{query}"
            content = body and json.dumps(body).encode()
            began = clocks()
            with urlopen(Request(address, content, {"Content-Type": "application/json"})) as reply:
                answer = json.load(reply)
            seconds.setdefault(page, []).append(clocks() - began)
            return answer

        for _ in range(TURNS):
            requests(ask)
    print("| Request | Median seconds | Most | Median CPU seconds | Most |\n|---|--:|--:|--:|--:|")
    for page, taken in seconds.items():
        figures = np.quantile(taken, [0.5, 1], axis=0).T.ravel()
        print(f"| {page} |", *(f"{figure:.2f} |" for figure in figures))


if __name__ == "__main__":
    main(sys.argv[1])
