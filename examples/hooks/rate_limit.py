"""A hook that lets each token call each skill a few times a minute.

hooks:
  - on: [before_invoke]
    command: [python3, rate_limit.py, calls.db, "60"]
"""

import json
import math
import sqlite3
import sys
import time

WINDOW = 60.0


def judge(database: str, limit: int, caller: str, skill: str) -> dict[str, object]:
    now = time.time()
    with sqlite3.connect(database, isolation_level="IMMEDIATE") as calls:
        calls.execute("CREATE TABLE IF NOT EXISTS calls (caller, skill, at)")
        calls.execute("DELETE FROM calls WHERE at <= ?", [now - WINDOW])
        count, oldest = calls.execute(
            "SELECT count(*), min(at) FROM calls WHERE caller = ? AND skill = ?", [caller, skill]
        ).fetchone()
        if count >= limit:
            wait = math.ceil((oldest or now) + WINDOW - now)
            return {"veto": f"{skill} may be called {limit} times a minute", "retry_after": wait}
        calls.execute("INSERT INTO calls VALUES (?, ?, ?)", [caller, skill, now])
    return {}


if __name__ == "__main__":
    event = json.load(sys.stdin)
    print(json.dumps(judge(sys.argv[1], int(sys.argv[2]), event["caller"]["name"], event["skill"])))
