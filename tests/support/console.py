"""The console as a client without a browser sees it: forms, cookies and HTML."""

import re
from itertools import count
from urllib.parse import urlsplit

from support.chat import HELD, ask
from support.checks import calling, check
from support.server import OPERATOR_TOKEN, in_background

#: What a small phone's browser leaves for the page.
PHONE = {"width": 320, "height": 600}

_numbers = count()


def card(page, hold):
    return page.locator(f'[data-hold="{hold["hold_id"]}"]')


def button(within, name):
    return within.get_by_role("button", name=name)


def add_token(server, role):
    """A new token's name, and the token."""
    name = f"console-{role}-{next(_numbers)}"
    return name, server.api.post("/api/tokens", json={"name": name, "role": role}).json()["token"]


def new_link(server, **body):
    return server.api.post("/api/sign-in-links", json=body).json()["url"]


def held(server, provider, turn=HELD, **intent):
    """A new run, its hold, and the Future of the agent's waiting request."""
    run = server.declare(**intent)
    provider.script(turn)
    waiting = in_background(ask, run)
    return run, run.wait_for_hold(), waiting


def checked(server, *calls, **intent):
    """A new run and its hold, made through `/v1/check`, so that no request waits for it."""
    run = server.declare(**intent)
    check(run, calling(*calls))
    return run, run.wait_for_hold()


class Visitor:
    """Signs in with `token`, or else with a one-time link."""

    def __init__(self, server, token=OPERATOR_TOKEN, link=None):
        self.client = server.client()
        form = {"link": urlsplit(link).fragment} if link else {"token": token}
        self.answer = self.client.post("/sign-in", data=form)
        self.signed_in = self.answer.status_code == 303
        if self.signed_in:
            self.base = self.answer.headers["location"].rstrip("/")
            self.cookie = self.answer.headers["set-cookie"].partition(";")[0]
            first = self.get("/", follow_redirects=True).text
            self.csrf = re.search(r'name="csrf" value="(\w+)"', first)[1]

    def get(self, place, **options):
        return self.client.get(self.base + place, **options)

    def post(self, place, headers=None, **form):
        return self.client.post(self.base + place, data={"csrf": self.csrf} | form, headers=headers)
