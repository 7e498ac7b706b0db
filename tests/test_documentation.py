"""The manual's examples work as printed, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from concurrent.futures import wait
from pathlib import Path

import pytest
import yaml
from support.forking import PYTHON
from support.provider import Turn
from support.server import clean_environment, in_background

from zt.intent import Intent
from zt.policy import Policy

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages]


def pages_with(*languages):
    pages = [page for page in PAGES if blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


#: What the recipes take for granted: an open run, its goal, and the reader's own tools.
SURROUNDINGS = """
import zt.client
goal, tools, refund = "Summarize the metrics", [], lambda order: "Refunded."
run = zt.client.Client().declare(goal)
"""


@pages_with("sh", "python")
def test_a_pages_commands_and_programs_run_in_order(page, start_server, provider, tmp_path):
    server = start_server()
    provider.respond = lambda request: Turn("Done.")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    token = server.declare().token
    env = clean_environment(
        server.home, **server.env, PATH=path, ZT_URL=server.url, RUN_TOKEN=token
    )
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    for language, code in blocks(page, "sh", "python"):
        command = ["bash", "-euo", "pipefail", "-c", code]
        if language == "python":
            command = [*PYTHON, "-c", SURROUNDINGS + code]
        running = in_background(subprocess.run, command, cwd=tmp_path, env=env, **options)
        while not wait([running], 0.2).done:
            for hold in server.api.get("/api/holds").json()["holds"]:
                server.api.post(f"/api/holds/{hold['hold_id']}/approve")
        result = running.result()
        assert result.returncode == 0, f"{code}\n{result.stdout}\n{result.stderr}"


@pages_with("yaml")
def test_a_pages_policies_and_intents_are_valid(page):
    for _, code in blocks(page, "yaml"):
        document = yaml.safe_load(code)
        if document.keys() <= Intent.model_fields.keys():
            Intent.model_validate({"goal": "An example"} | document)
        else:
            Policy.parse(document, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
