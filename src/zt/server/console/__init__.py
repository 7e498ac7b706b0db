"""The web console: pages drawn on the server, with one stylesheet and one script."""

from fastapi import APIRouter

from zt.server.console import declaring, holds, runs, signing_in

router = APIRouter()
for _part in (signing_in.links, signing_in.router, holds.router, runs.router, declaring.router):
    router.include_router(_part)
