"""What SQLite does for a piece of work, counted so that no test depends on a clock."""

from typing import NamedTuple


class Cost(NamedTuple):
    instructions: int
    # The steps of its statements' query plans.
    steps: list[str]


def cost_of(db, work):
    """The work's writes are undone."""
    ticks, statements = [], []
    db.execute("SAVEPOINT measured")
    db.set_progress_handler(lambda: ticks.append(1), 1)
    db.set_trace_callback(statements.append)
    work()
    db.set_trace_callback(None)
    db.set_progress_handler(None, 0)
    db.execute("ROLLBACK TO measured")
    db.execute("RELEASE measured")
    # Triggers and FTS5 report their own statements too.
    own = {each for each in statements if not each.startswith("--") and "'main'." not in each}
    steps = [step for each in own for *_, step in db.execute(f"EXPLAIN QUERY PLAN {each}")]
    return Cost(len(ticks), steps)
