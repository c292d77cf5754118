"""Top 10 over HTTP beside an empty FastAPI route on the same server. It needs wrk, and stays on loopback."""

import argparse
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl
import requests
from common import Row, show

import hushrec
from hushrec.data import public
from hushrec.web.service.store import keys
from hushrec.web.service.store.database import Database

EMPTY_APP = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.get("/readyz")
async def empty():
    return {}
uvicorn.run(app, port=int(sys.argv[1]), access_log=False, log_level="warning", server_header=False, ws="none")
"""
SCRIPT = """
users = {{{users}}}
wrk.headers["Authorization"] = "Bearer {key}"
wrk.headers["Content-Type"] = "application/json"
function request()
  local user = users[math.random(#users)]
  return wrk.format({request})
end
function done(summary, latency)
  local failed = summary.errors.status + summary.errors.timeout
  print("RESULT", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failed)
end
"""
LIST = '"GET", "/v1/recommendations?user=" .. user .. "&n=10{}"'
RATE = """"POST", "/v1/ratings", nil, '{"item": "1", "rating": 4, "user": "' .. user .. '"}'"""


@contextmanager
def server(*line: str) -> Iterator[str]:
    """`line` ends where the port goes."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with subprocess.Popen([sys.executable, *line, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                try:
                    requests.get(f"http://127.0.0.1:{port}/readyz", timeout=30)
                    break
                except requests.ConnectionError:
                    time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def measure(folder: Path, data: str, database: str) -> Iterator[Row]:
    ratings = public.load_ratings(data)
    users = ",".join(f'"{user}"' for user in ratings.users.ids.names[:50_000])
    with Database.opened(database) as store:
        key = keys.create_key(store)
        store.declare_scale(ratings.scale)

    def load(url: str, request: str, connections: int) -> tuple[float, float]:
        (folder / "load.lua").write_text(SCRIPT.format(users=users, key=key, request=request))
        line = ["wrk", "-t1", f"-c{connections}", "-d4s", "-s", str(folder / "load.lua"), url]
        rate, p99, failed = re.split(r"RESULT", subprocess.check_output(line, text=True))[1].split()
        assert failed == "0", f"{failed} requests failed: {request}"
        return float(rate), float(p99)

    with ExitStack() as stack:
        ours = stack.enter_context(
            server("-m", "hushrec", "serve", "--database", database, "--retrain-hours=0", "--port")
        )
        empty = stack.enter_context(server("-c", EMPTY_APP))
        catalog = pl.DataFrame({"item": ratings.items.ids.names}).with_columns(shelf=pl.int_range(pl.len()) % 20)
        start = time.perf_counter()
        hushrec.upload(ratings, items=catalog, url=ours, key=key)
        sent = time.perf_counter()
        hushrec.upload(url=ours, key=key, retrain=True)
        print(
            f"Loaded {len(ratings):,} ratings in {sent - start:.0f} s; trained in {time.perf_counter() - sent:.0f} s."
        )
        for work, request, connections, rounds in (
            *(("top 10", LIST.format(""), connections, 3) for connections in (64, 16, 1)),
            ("top 10 with max_per", LIST.format("&max_per=shelf=2"), 16, 1),
            ("similar items", '"GET", "/v1/similar?item=1"', 16, 1),
            ("send one rating", RATE, 16, 1),
            ("top 10, most users changed", LIST.format(""), 16, 1),
        ):
            runs = [
                (load(ours, request, connections), load(empty, '"GET", "/readyz"', connections)) for _ in range(rounds)
            ]
            (rate, p99), (empty_rate, empty_p99) = (sorted(side)[rounds // 2] for side in zip(*runs, strict=True))
            yield {
                "work": work,
                "connections": connections,
                "requests a second": round(rate),
                "empty route": round(empty_rate),
                "share": f"{rate / empty_rate:.2f}",
                "p99, ms": f"{p99:.2f}",
                "over the empty route's": f"{p99 / empty_p99:.1f}",
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="ml-1m", choices=public.DATA_SETS)
    parser.add_argument("--database", help="An empty database's URL, in place of SQLite.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        show(list(measure(Path(folder), arguments.data, arguments.database or f"sqlite:///{folder}/service.db")))


if __name__ == "__main__":
    main()
