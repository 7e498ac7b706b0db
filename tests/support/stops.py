"""Runs that are held or halted, and the metrics that tell of them."""

import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.chat import HALTED, HELD, ask
from support.server import in_background


def notifying(channel, **more):
    return {"intent_monitoring": {"notify_channel": channel, **more}}


def held(server, provider, turn=HELD, **intent):
    """A held run, and the Future of its agent's reply."""
    run = server.declare(**intent)
    provider.script(turn)
    waiting = in_background(ask, run)
    run.wait_for_hold()
    return run, waiting


def halted(server, provider, turn=HALTED, **intent):
    run = server.declare(**intent)
    provider.script(turn)
    with pytest.raises(openai.PermissionDeniedError):
        ask(run)
    return run


def metric(server, name, **labels):
    """As Prometheus would read it. None if there is no such series."""
    families = text_string_to_metric_families(server.api.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return next((s.value for s in samples if (s.name, s.labels) == (name, labels)), None)
