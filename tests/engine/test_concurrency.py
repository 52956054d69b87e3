"""Races replay in their recorded order, and a replay that cannot go on says why."""

import pytest

import agentvcr_nb as vcr

pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")

SLOW = """
import itertools, queue, random
from concurrent.futures import ThreadPoolExecutor, as_completed
jitter, tickets = random.SystemRandom(), itertools.count()

@vcr.tool
def fetch(n):
    time.sleep(jitter.random() / 20); log(n)
    return n, jitter.random()

@vcr.tool
async def afetch(n, delay=None):
    await asyncio.sleep(jitter.random() / 20 if delay is None else delay); log(n)
    return n, jitter.random()

def pool_completed():
    with ThreadPoolExecutor(4) as pool:
        return [f.result() for f in as_completed([pool.submit(fetch, n) for n in range(8)])]

def pool_completed_late():
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(fetch, n) for n in range(8)]
    return [f.result() for f in as_completed(futures)]

def pool_identical():
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(fetch, [1] * 8))

def threads():
    seen = []
    started = [threading.Thread(target=lambda n=n: seen.append(fetch(n))) for n in range(4)]
    [t.start() for t in started]; [t.join() for t in started]
    return seen

def workers():
    jobs, seen = queue.Queue(), {}
    def work():
        while (n := jobs.get()) is not None: seen[n] = fetch(n)
    started = [threading.Thread(target=work) for _ in range(3)]
    [t.start() for t in started]; [jobs.put(n) for n in [*range(6), None, None, None]]
    [t.join() for t in started]
    return sorted(seen.items())

async def gathered():
    seen = []
    async def one(n): seen.append((n, await afetch(1), await afetch(n)))
    await asyncio.gather(*map(one, range(4)))
    return seen

async def completed():
    return [await done for done in asyncio.as_completed([afetch(n) for n in range(6)])]

async def completed_late():
    tasks = [asyncio.create_task(afetch(n)) for n in range(6)]
    await asyncio.wait(tasks)
    return [await done for done in asyncio.as_completed(tasks)]

async def first_wins():
    tasks = [asyncio.create_task(afetch(0, 60)), asyncio.create_task(afetch(1))]
    done, losers = await asyncio.wait(tasks, return_when="FIRST_COMPLETED")
    [task.cancel() for task in losers]
    await asyncio.wait(losers)
    return done.pop().result()

async def grouped():
    seen = []
    async def nap(n): await asyncio.sleep(n / 100); seen.append(n)
    async def call(n): seen.append(await asyncio.to_thread(fetch, n))
    async with asyncio.TaskGroup() as group:
        for n in range(1, 4): group.create_task(nap(n)); group.create_task(call(n))
    return seen

async def blocking():
    async def one(n): return await afetch(n), fetch(n)
    return await asyncio.gather(*map(one, range(3)))
"""
RACES = ["pool_completed()", "pool_completed_late()", "pool_identical()", "threads()", "workers()"]
RACES += [
    f"await {name}()"
    for name in ("gathered", "completed", "completed_late", "first_wins", "grouped", "blocking")
]


@pytest.fixture
def slow(bank):
    bank.run(SLOW)
    return bank


@pytest.mark.parametrize("race", RACES)
def test_a_race_replays_in_its_recorded_order_100_times(slow, ledger, race):
    trace = slow.record(race)
    ran = ledger.lines
    for _ in range(100):
        again = trace.replay()
        assert (again.status, again.result) == ("ok", trace.result), str(again.divergence)
    assert ledger.lines == ran


@pytest.mark.parametrize("race", ["pool_identical()", "await blocking()", "workers()"])
def test_a_fork_at_any_step_of_a_race_repeats_no_effect(slow, ledger, race):
    trace = slow.record(race)
    ran = ledger.lines
    for at in range(len(trace) + 1):
        branch = trace.fork(at, allow=["fetch", "afetch"])
        assert branch.status == "ok", str(branch.divergence)
        assert sorted(map(str, branch.result)) == sorted(map(str, trace.result))
    assert ledger.lines == ran


def test_each_identical_call_keeps_its_own_reply_in_a_fork(slow):
    trace = slow.record("pool_identical()")
    assert trace.fork(0).result == trace.fork(3).result == trace.result


def test_one_of_several_parallel_calls_can_be_edited(slow):
    trace = slow.record("await asyncio.gather(afetch(0), afetch(1), afetch(2))")
    assert len({step.lane for step in trace}) == 3
    for at in range(3):
        branch = trace.fork(at, output="edited")
        assert branch.result == [*trace.result[:at], "edited", *trace.result[at + 1 :]]
        assert branch[at].origin == "edited" and branch.replay().result == branch.result


def test_a_local_is_edited_in_one_task_only_and_after_a_pool(slow):
    slow.run("async def agent(n):\n    word = 'a'\n    await afetch(n)\n    return ask(f'{word}{n}')")
    trace = slow.record("await asyncio.gather(agent(0), agent(1))")
    step = trace.where(name="ask").by(lambda step: step.input["prompt"] == "a1").first()
    assert trace.fork(step.index, state={"word": "b"}).result == ["A0", "B1"]

    slow.run("def after():\n    found = len(pool_identical())\n    return ask(f'{found}')")
    assert slow.record("after()").fork(8, state={"found": 1}).result == "1"


@pytest.mark.parametrize(
    "body",
    [
        "await asyncio.gather(afetch(n), forever(), return_exceptions=True)",
        "async with asyncio.TaskGroup() as g: g.create_task(afetch(n)); g.create_task(forever())",
        "with ThreadPoolExecutor() as pool: pool.submit(fetch, n)",
    ],
)
def test_a_stop_in_any_lane_ends_the_run(slow, ledger, body):
    slow.run("async def forever():\n    if n == 2: await asyncio.Event().wait()")
    branch = slow.record(f"n = 1\nask('a')\n{body}").fork(0, state={"n": 2})
    assert (branch.status, branch.blocked.input["n"], ledger.lines) == ("blocked", 2, ["1"])


def test_a_payment_in_flight_finishes_when_another_lane_is_blocked(slow, ledger):
    slow.run(
        "async def later(n): await asyncio.sleep(0); pay(n)\n"
        "async def both(n): await asyncio.gather(afetch(n, 0.2), later(n))"
    )
    branch = slow.record("n = 1\nask('a')\nawait both(n)").fork(0, state={"n": 2}, allow=["afetch"])
    assert (branch.status, branch[1].error, ledger.lines) == ("blocked", None, ["1", "1", "2"])
    assert branch.resume(allow=["afetch", "pay"]).status == "ok"
    assert ledger.lines == ["1", "1", "2", "2"]


def test_a_timeout_replays_as_it_happened(slow):
    trace = slow.record(
        "try: await asyncio.wait_for(afetch(1, 60), 0.05)\nexcept TimeoutError: late = ask('late')\nlate"
    )
    assert trace.replay().result == trace.fork(1).result == "LATE"


def test_a_replay_that_cannot_go_on_says_why(slow):
    slow.run("async def other(): await afetch(0, 0)")
    trace = slow.record("await asyncio.gather(other(), afetch(1, 0.05))")
    slow.run("async def other(): await asyncio.Event().wait()")
    vcr.configure(patience_s=0.2)
    again = trace.replay()
    assert (again.status, again.divergence.step) == ("diverged", 0)
    assert "did not come" in again.divergence.got


def test_a_thread_that_does_no_work_for_the_run_is_left_alone(slow, ledger):
    slow.run("""
        asked, answered = threading.Semaphore(0), threading.Semaphore(0)
        def bystander():
            for _ in range(2): asked.acquire(); pay("other"); answered.release()
        threading.Thread(target=bystander).start()
    """)
    trace = slow.record("asked.release(); answered.acquire(); ask('a')")
    assert (len(trace), trace.replay().status, ledger.lines) == (1, "ok", ["other", "other"])


def test_a_worker_from_before_the_run_works_for_it_through_a_queue(slow, ledger):
    slow.run("""
        jobs = queue.Queue()
        def work():
            while (job := jobs.get()) is not None:
                try: pay(job)
                finally: jobs.task_done()
        threading.Thread(target=work, daemon=True).start()
    """)
    trace = slow.record("jobs.put(5); jobs.join()")
    assert (len(trace), trace.replay().status, ledger.lines) == (1, "ok", ["5"])
    slow.run("jobs.put(None)")


WAITS = {
    "a queue": ("queue.Queue()", "put(paid)", "get()"),
    "an event": ("threading.Event()", "set()", "wait()"),
    "a future": ("__import__('concurrent.futures').futures.Future()", "set_result(paid)", "result()"),
}


@pytest.mark.parametrize("at", WAITS)
def test_a_fork_ends_though_it_waits_for_a_thread_that_was_held(slow, ledger, at):
    made, tell, wait = WAITS[at]
    trace = slow.record(f"""
        def main():
            amount, done = len(ask("a")), {made}
            def work():
                paid = pay(amount)
                done.{tell}
            threading.Thread(target=work).start()
            return done.{wait}
        main()
    """)
    assert trace.replay().status == "ok"
    assert (trace.fork(0, output="long").blocked.input, ledger.lines) == ({"amount": 4}, ["1"])


def test_an_edit_waits_for_its_step_when_each_step_has_a_task_of_its_own(slow):
    slow.run("""
        async def turn(rules): return ask(str(rules['limit']))
        async def main():
            policy = {'limit': 500}
            return [await asyncio.create_task(turn(policy)) for _ in range(2)]
    """)
    assert slow.record("await main()").fork(1, state={"policy['limit']": 50}).result == ["500", "50"]
