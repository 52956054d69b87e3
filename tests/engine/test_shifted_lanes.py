"""A library may start more tasks than it did when recorded, so that a call gets another call's lane."""

NODES = """
import asyncio, pathlib
from agentvcr_nb.engine import Call, current

vcr.configure(patience_s=2)

async def node(name):
    async def make(arguments):
        return name
    return await current().acall(Call("tool_call", name, {}, safe=True), make)
"""


def test_a_call_is_not_taken_for_a_later_one_that_has_its_key_and_another_name(shell, folder):
    shell.run(NODES)
    (folder / "tasks.txt").write_text("0")
    trace = shell.record("""
        for _ in range(int(pathlib.Path("tasks.txt").read_text())):
            await asyncio.create_task(asyncio.sleep(0))
        [await asyncio.create_task(node(name)) for name in ("plan", "act", "check")]
    """)
    (folder / "tasks.txt").write_text("1")
    branch = trace.fork(2, output="edited")
    assert (branch.status, branch.result) == ("ok", ["plan", "act", "edited"])
