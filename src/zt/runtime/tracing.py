"""An OpenTelemetry span for each step. It holds what the audit log holds, and so no text."""

import logging
from collections.abc import Mapping
from contextvars import ContextVar
from importlib import import_module
from typing import Self

from zt.jsontext import Json
from zt.runtime.telemetry import log

#: Those of the request that is being served, which name the caller's trace.
caller_headers = ContextVar[Mapping[str, str]]("caller_headers")

_EXPORTERS = {"http/protobuf": "http", "grpc": "grpc"}


class Tracer:
    """Its provider is not the global one, so that no library adds spans with text in them."""

    def __init__(self, transport: str) -> None:
        from opentelemetry.propagate import extract
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        exporters = import_module(f"opentelemetry.exporter.otlp.proto.{transport}.trace_exporter")
        resource = Resource.create({"service.name": "zt"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(exporters.OTLPSpanExporter()))
        self._tracer, self._extract = self._provider.get_tracer("zt"), extract

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self | None:
        """The variables may be meant for the agent, so a problem does not stop the server."""

        def setting(*names: str) -> str:
            values = (environment.get(f"OTEL_{name}", "").strip().lower() for name in names)
            return next(filter(None, values), "")

        endpoint = setting("EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_ENDPOINT")
        exporters = setting("TRACES_EXPORTER") or (endpoint and "otlp")
        if "otlp" not in exporters or setting("SDK_DISABLED") == "true":
            return None
        protocol = setting("EXPORTER_OTLP_TRACES_PROTOCOL", "EXPORTER_OTLP_PROTOCOL")
        problem = "OTEL_EXPORTER_OTLP_PROTOCOL should be http/protobuf or grpc"
        try:
            if transport := _EXPORTERS.get(protocol or "http/protobuf"):
                return cls(transport)
        except ImportError:
            problem = "OTEL_* is set, but spans need an extra: pip install 'zt-monitor[otel]'"
        log("tracing_off", logging.ERROR, message=problem)
        return None

    def step(self, began_ns: int, fields: Json) -> None:
        """`fields` are named as in the log."""
        attributes = {f"zt.{name}": value for name, value in fields.items() if name != "usage"}
        attributes |= {f"gen_ai.usage.{name}": n for name, n in fields.get("usage", {}).items()}
        attributes["gen_ai.conversation.id"] = fields["run_id"]
        attributes["gen_ai.agent.name"] = fields["agent_id"]
        # A tool that was never offered is null in the log, which not every backend can store.
        attributes["zt.tools"] = [name or "" for name in fields.get("tools", ())]
        parent = self._extract(caller_headers.get({}))
        span = self._tracer.start_span("apply_guardrail zt", parent, start_time=began_ns)
        span.set_attributes({name: value for name, value in attributes.items() if value != ""})
        span.end()

    def close(self) -> None:
        self._provider.shutdown()
