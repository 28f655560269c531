"""Writers on one PostgreSQL store, interleaved on purpose and at random."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from ranvier.services.pipeline import Pipeline
from ranvier.services.promotion import promote
from tests.servers import wait_until
from tests.workspaces import batch_of, go_live, merge, retraction, send, table, visit

pytestmark = pytest.mark.parametrize("open_workspace", ["postgresql"], indirect=True)

HISTORY = [
    visit("old", "2019-01-01", 2),
    visit("new", "2020-01-01", 3),
    visit("newest", "2018-01-01", 1),
]


def overlap(workspace, first, second):
    """Hold the batch `first` just before its commit until the call `second` waits for a lock."""
    is_scoring, may_commit = threading.Event(), threading.Event()

    def slow_scorer(model, features):
        is_scoring.set()
        assert may_commit.wait(60)
        return model.predict(features)

    def someone_waits():
        with workspace.database.read() as transaction:
            return transaction.run(text("SELECT count(*) FROM pg_locks WHERE NOT granted")).scalar()

    with ThreadPoolExecutor(2) as pool:
        held = pool.submit(Pipeline(workspace, slow_scorer).apply, batch_of(first))
        assert is_scoring.wait(60)
        waiting = pool.submit(second)
        try:
            wait_until(someone_waits, "the second writer to be blocked", seconds=20)
        finally:
            may_commit.set()
        held.result()
        waiting.result()


def stamped(event, day):
    return event | {"recorded_at": f"2024-01-{day:02}T00:00:00Z"}


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    "pair",
    [
        (merge("old", "new"), visit("old", "2019-06-01", 5)),
        (merge("old", "new"), visit("new", "2021-01-01", 5)),
        (merge("old", "new"), merge("new", "newest")),
        (
            stamped(visit("old", "2021-01-01", 4, id="v"), 1),
            stamped(visit("new", "2021-01-01", 4, id="v"), 2),
        ),
    ],
    ids=["visit under the merged id", "visit under the survivor", "two merges", "two versions"],
)
def test_two_overlapping_writers_end_where_one_would(
    open_workspace, simulated_model, pair, reverse
):
    first, second = reversed(pair) if reverse else pair
    expected, actual = (go_live(open_workspace(), simulated_model) for _ in range(2))
    send(expected, *HISTORY, first, second)
    send(actual, *HISTORY)
    overlap(actual, [first], lambda: send(actual, second))
    assert table(actual, "predictions") == table(expected, "predictions")


def test_a_promotion_waits_for_a_running_batch_and_then_rescores_it(
    open_workspace, simulated_model, other_model
):
    workspace = go_live(go_live(open_workspace(), other_model), simulated_model)
    overlap(workspace, HISTORY, lambda: promote(workspace, other_model, replace=True))
    list(Pipeline(workspace).rescore())
    worsening = [row for row in table(workspace, "predictions") if row["outcome"] == "worsening"]
    assert {row["model"] for row in worsening} == {other_model.version}


@pytest.mark.parametrize("seed", range(3))
def test_four_writers_who_merge_and_unmerge_at_random_converge(
    open_workspace, simulated_model, seed
):
    chance, patients, events = random.Random(seed), list("abcdef"), []
    for _ in range(150):
        date, name = f"20{chance.randrange(10, 24)}-01-01", f"event {chance.randrange(40)}"
        kinds = [
            visit(chance.choice(patients), date, chance.choice([1, 2.5, 4, 6]), id=name),
            merge(*chance.sample(patients, 2), date, id=name),
            retraction(name),
        ]
        events.append(stamped(chance.choices(kinds, [8, 1, 1])[0], chance.randrange(1, 29)))
    expected, actual = (go_live(open_workspace(), simulated_model) for _ in range(2))
    send(expected, *events)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda start: send(actual, *events[start : start + 2]), range(0, 150, 2)))
    assert table(actual, "predictions") == table(expected, "predictions") != []
