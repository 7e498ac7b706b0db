"""Spans, as a loopback OTLP receiver gets them."""

from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as otlp_grpc
from support.chat import ALLOWED, HALTED, REQUEST, ask
from support.keys import add_key
from support.provider import Turn
from support.server import SHARED_POLICY

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACEPARENT = {"traceparent": f"00-{TRACE}-{PARENT}-01"}


class Receiver(otlp_grpc.TraceServiceServicer):
    def __init__(self):
        self.exports = []

    def Export(self, request, _):
        self.exports.append(request)
        return otlp.ExportTraceServiceResponse()

    @property
    def spans(self):
        scopes = [s for e in self.exports for one in e.resource_spans for s in one.scope_spans]
        return [span for scope in scopes for span in scope.spans]


@pytest.fixture
def receiver():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = self.rfile.read(int(self.headers["content-length"]))
            receiver.Export(otlp.ExportTraceServiceRequest.FromString(sent), None)
            self.send_response(200)
            self.end_headers()

    over_grpc = grpc.server(ThreadPoolExecutor(1))
    otlp_grpc.add_TraceServiceServicer_to_server(receiver, over_grpc)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as over_http:
        ports = {"": over_http.server_port, "grpc": over_grpc.add_insecure_port("127.0.0.1:0")}
        receiver.variables = lambda protocol="": {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{ports[protocol]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        }
        over_grpc.start()
        Thread(target=over_http.serve_forever, args=(0.02,), daemon=True).start()
        yield receiver
        over_http.shutdown()
    over_grpc.stop(0)


def plain(value):
    kind = value.WhichOneof("value")
    return list(map(plain, value.array_value.values)) if "array" in kind else getattr(value, kind)


def attributes(holder):
    return {pair.key: plain(pair.value) for pair in holder.attributes}


@pytest.mark.parametrize("protocol", ["", "grpc"])
def test_each_step_is_a_span_in_its_callers_trace(start_server, receiver, provider, protocol):
    server = start_server(SHARED_POLICY, receiver.variables(protocol))
    run = server.declare(agent_id="unattended")
    provider.script(Turn("needle", [("needle", {"needle": "needle"})]), ALLOWED, ALLOWED)
    said = REQUEST | {"messages": [{"role": "user", "content": "needle"}], "model": "needle"}
    run.post("/v1/chat/completions", said, headers=TRACEPARENT | {"baggage": "who=needle"})
    ask(run)
    logged = run.events("drift_check")
    server.stop()

    ids = [(span.trace_id.hex(), span.parent_span_id.hex()) for span in receiver.spans]
    assert ids[:2] == [(TRACE, PARENT)] * 2 and ids[2][0] != TRACE
    spans = list(map(attributes, receiver.spans))
    assert [span["zt.outcome"] for span in spans] == ["refused", "released", "released"]
    for span, event in zip(spans, logged, strict=True):
        for field in ("run_id", "step", "verdict", "score", "rules", "api", "reply_digest"):
            assert span[f"zt.{field}"] == event[field]
        assert span["gen_ai.usage.output_tokens"] == event["usage"]["output_tokens"]
    assert attributes(receiver.exports[0].resource_spans[0].resource)["service.name"] == "zt"
    assert b"needle" not in b"".join(export.SerializeToString() for export in receiver.exports)


def test_a_step_through_litellm_is_in_the_trace_of_its_caller(start_server, receiver):
    key = add_key(start_server(env=receiver.variables() | {"OTEL_SERVICE_NAME": "guard"}))
    [(name, _)] = HALTED.calls
    both = {
        "litellm_call_id": "1",
        "request_headers": TRACEPARENT,
        "structured_messages": REQUEST["messages"],
        "tool_calls": [{"id": "1", "function": {"name": name, "arguments": "{}"}}],
    }
    for part in ("request", "response"):
        key.post("/beta/litellm_basic_guardrail_api", both | {"input_type": part})
    key.server.stop()
    [span] = receiver.spans
    assert (span.trace_id.hex(), attributes(span)["zt.outcome"]) == (TRACE, "halted")
    assert attributes(receiver.exports[0].resource_spans[0].resource)["service.name"] == "guard"


@pytest.mark.parametrize("off", [{}, {"OTEL_TRACES_EXPORTER": "none"}], ids=["on", "off"])
def test_a_missing_extra_is_named_only_if_spans_are_wanted(
    start_server, receiver, provider, tmp_path, off
):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules['opentelemetry.sdk'] = None"
    )
    server = start_server(env=receiver.variables() | {"PYTHONPATH": str(tmp_path)} | off)
    provider.script(ALLOWED)
    assert ask(server.declare()).tool_calls
    assert ("zt-monitor[otel]" in server.log) == (not off)
