"""Where Slack sends clicks on a hold's buttons."""

from fastapi import APIRouter, Request
from fastapi.responses import Response

from zt.runtime.notifier import Notifier

router = APIRouter()


@router.post("/slack/actions", response_class=Response)
async def receive_click(request: Request) -> Response:
    """Takes no token: 401 unless Slack signed the request within the last five minutes."""
    notifier: Notifier = request.app.state.notifier
    notifier.receive(request.headers, await request.body())
    return Response()
