"""Plain code waits for a task inside a running loop, as `resume()` and `fork()` of an async cell do."""

import asyncio

import pytest

from agentvcr_nb.engine.concurrency import event_loop


@pytest.mark.parametrize("others", [0, 1, 5])
def test_it_can_wait_for_a_task_that_is_due_in_the_callers_own_turn(others):
    ran = []

    async def paused():
        return "went on"

    async def waits_for(task):
        for _ in range(10):  # Turns of the loop, so that a starved task fails the test and does not hang it.
            await asyncio.sleep(0)
        return task.done() and task.result()

    async def main():
        tasks = []

        async def cell():
            return event_loop.complete(waits_for(tasks[1]))

        tasks += [asyncio.create_task(cell()), asyncio.create_task(paused())]
        for number in range(others):
            asyncio.get_running_loop().call_soon(ran.append, number)
        return await tasks[0]

    assert asyncio.run(main()) == "went on"
    assert ran == list(range(others))
