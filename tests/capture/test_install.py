import threading

from agentvcr_nb.session import session


def test_hooks_that_an_ended_fork_still_needs_are_not_put_in_twice(bank):
    bank.run("""
        release = threading.Event()

        def work():
            if ask("wait?") == "yes":
                threading.Thread(target=release.wait, name="worker").start()
                pay(1)
    """)
    trace = bank.record("work()")
    release = bank["release"]
    try:
        assert trace.fork(0, output="yes").status == "blocked"
        hooked = threading.Thread.start
        assert hasattr(hooked, "__wrapped__"), "The worker is still at work, so the hooks must have stayed."
        session.reset()
        assert bank.record("id(threading.Thread.start)").result == id(hooked)
    finally:
        release.set()
        for worker in threading.enumerate():
            if worker.name == "worker":
                worker.join()
