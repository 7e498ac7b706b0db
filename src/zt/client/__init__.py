"""zt from Python: declare an intent, check steps, wait for a hold and end the run.

with Client() as zt, zt.run("Post the daily digest", allowed_actions=["post"]) as run:
    run.check(Step.call("post", {"text": digest}))
"""

from zt.client.aio import AsyncClient, AsyncRun, attach_async
from zt.client.blocking import Client, Run, attach
from zt.client.steps import Allowed, Scan, Step
from zt.client.stops import Closed, Ended, Halted, Held, Refused, Rejected, Stopped
from zt.errors import ZtError

__all__ = [
    "Allowed",
    "AsyncClient",
    "AsyncRun",
    "Client",
    "Closed",
    "Ended",
    "Halted",
    "Held",
    "Refused",
    "Rejected",
    "Run",
    "Scan",
    "Step",
    "Stopped",
    "ZtError",
    "attach",
    "attach_async",
]
