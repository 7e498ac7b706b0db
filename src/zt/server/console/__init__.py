"""The web console: pages drawn on the server, with one stylesheet and one script."""

from fastapi import APIRouter

from zt.server.console import declaring, grants, holds, overview, runs, signing_in

router = APIRouter()
router.include_router(signing_in.links)
for _part in (signing_in, holds, runs, overview, grants, declaring):
    router.include_router(_part.router)
