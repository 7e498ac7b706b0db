"""The web console: pages drawn on the server, with one stylesheet and one script."""

from fastapi import APIRouter

from zt.server.console import declaring, entrance, holds, runs

router = APIRouter()
for _part in (entrance.links, entrance.router, holds.router, runs.router, declaring.router):
    router.include_router(_part)
