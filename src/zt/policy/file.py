"""The policy file. It names the variables that hold secrets and holds none itself."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, HttpUrl, PrivateAttr, model_validator

from zt.errors import BadInput
from zt.intent import Intent
from zt.intent.spelling import check_intent, first_problem
from zt.jsontext import Json
from zt.policy.channels import BUILT_IN_CHANNELS, Channel, Variable
from zt.policy.run import Monitoring, OneOrMore, Overrides, Review, RunPolicy, Seconds, Thresholds
from zt.proxies import LOOPBACK
from zt.validation import Strict, read_document, validate

DEFAULT_FILE = Path("zt.yaml")
_MB = 1024 * 1024


def _url(text: str) -> str:
    try:
        HttpUrl(text)
    except ValueError:
        raise ValueError("should be a URL that starts with http:// or https://") from None
    return text.strip().rstrip("/")


def _encrypted(url: str) -> str:
    if not url.startswith("https:") and urlsplit(url).hostname not in LOOPBACK:
        raise ValueError("should be a URL that starts with https://")
    return url


Role = Literal["operator", "auditor", "launcher"]
Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], OneOrMore]
Url = Annotated[str, AfterValidator(_url)]
Count = Annotated[int, Field(gt=0, strict=True)]


class Provider(Strict):
    api: Literal["openai", "azure", "anthropic", "gemini"] = "openai"
    base_url: Url
    #: Absent for a server that takes no key.
    api_key_env: Variable | None = None
    #: Azure's `api-version`. Without it, Azure's versionless `/openai/v1` paths are used.
    api_version: str | None = None


class Limits(Strict):
    body_bytes: Count = 64 * _MB
    reply_bytes: Count = 64 * _MB
    run_memory_bytes: Count = 256 * _MB
    all_runs_memory_bytes: Count = 64 * _MB
    requests_in_flight: Count = 4_096
    bytes_in_flight: Count = 192 * _MB
    waiting_requests: Count = 64
    key_runs_per_hour: Count = 10_000
    provider_timeout_s: Annotated[Seconds, Field(gt=0)] = 600


class Checkpoints(Strict):
    #: 0 leaves only those made on demand and at shutdown.
    interval_s: Seconds = 3_600
    folder: Path | None = None
    webhook_url_env: Variable | None = None


class Oidc(Strict):
    """Signing in to the console through OpenID Connect."""

    issuer: Annotated[Url, AfterValidator(_encrypted)]
    client_id: str
    client_secret_env: Variable
    #: The groups whose members get each role. Someone in several gets the first of `Role`.
    roles: Annotated[dict[Role, Names], Field(min_length=1)]
    scopes: Names = ("email", "profile")
    groups_claim: str = "groups"
    name_claim: str = "email"
    #: A change in a person's groups is seen only when they next sign in.
    session_hours: Annotated[float, Field(gt=0, le=168, strict=True)] = 12


class Server(Strict):
    #: Where people reach the console, for links and the Host check.
    public_url: Url | None = None
    keep_alive_s: Annotated[Seconds, Field(gt=0)] = 10
    #: How long an unstreamed request waits before its headers go out. Clients give up at 300.
    header_wait_s: Annotated[Seconds, Field(gt=0)] = 240
    limits: Limits = Limits()
    checkpoints: Checkpoints = Checkpoints()
    oidc: Oidc | None = None


class Section(Strict):
    intent_monitoring: Monitoring = Monitoring()


class Policy(Strict):
    policy: Section = Section()
    agents: dict[str, Section] = Field(default_factory=dict)
    providers: dict[str, Provider] = Field(default_factory=dict)
    channels: dict[str, Channel] = Field(default_factory=dict)
    server: Server = Server()
    _review: Review = PrivateAttr(Review())
    _judge_by_default: bool = PrivateAttr(False)

    @classmethod
    def parse(cls, data: object, environment: Mapping[str, str], what: str = "policy") -> Self:
        policy = validate(cls, _without_blanks({} if data is None else data), what)
        policy._review = Review.from_environment(environment)
        return policy

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, data: Any) -> Any:
        """Merge before validating, since an agent's thresholds are only right or wrong as a set."""
        if isinstance(data, dict) and isinstance(agents := data.get("agents"), dict):
            shared = data.get("policy", {})
            return data | {"agents": {name: _merged(shared, own) for name, own in agents.items()}}
        return data

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for place, section in self.sections().items():
            block = section.intent_monitoring
            if block.notify_channel not in (None, *self.channels, *BUILT_IN_CHANNELS):
                raise ValueError(
                    f"{place}: notify_channel {block.notify_channel!r} is not under `channels`"
                )
            for name in block.provider:
                if name not in self.providers:
                    raise ValueError(f"{place}: provider {name!r} is not under `providers`")
        return self

    @model_validator(mode="after")
    def _entries_can_match(self) -> Self:
        for place, section in self.sections().items():
            block = section.intent_monitoring
            lists = {key: getattr(block, key) for key in (*_ADDITIVE, "trusted_tools")}
            for name, matches in block.actions.items():
                lists[f"actions.{name}"] = [match.tool for match in matches]
            if problem := first_problem(lists):
                raise ValueError(f"{place}: {problem}")
        return self

    def sections(self) -> dict[str, Section]:
        return {"policy": self.policy} | {f"agents.{name}": s for name, s in self.agents.items()}

    def secret_variables(self) -> set[str]:
        """The variables from which this policy takes a secret."""
        channels = (*BUILT_IN_CHANNELS.values(), *self.channels.values())
        names = [name for channel in channels for name in (channel.url_env, channel.secret_env)]
        names += [provider.api_key_env for provider in self.providers.values()]
        names += [self.server.oidc.client_secret_env] if self.server.oidc else []
        return {name for name in (*names, self.server.checkpoints.webhook_url_env) if name}

    def for_agent(self, agent_id: str, overrides: Overrides | None = None) -> RunPolicy:
        return self.in_force(self._section(agent_id), overrides)

    def in_force(self, section: Section, overrides: Overrides | None = None) -> RunPolicy:
        """A section's settings, with the variables' values for what its `review` leaves out."""
        block = section.intent_monitoring
        review = self._review.model_copy(update=block.review.model_dump(exclude_unset=True))
        changes = overrides.changes(block) if overrides else {}
        if self._judge_by_default and not block.judge:
            changes["judge"] = "provider"
        return RunPolicy.model_validate(dict(block) | {"review": review} | changes)

    def with_judge(self) -> Self:
        """With `judge: provider` for every agent whose section does not say."""
        policy = self.model_copy()
        policy._judge_by_default = True
        return policy

    def _section(self, agent_id: str) -> Section:
        if agent_id in self.agents:
            return self.agents[agent_id]
        alike = [name for name in self.agents if _folded(name) == _folded(agent_id)]
        if len(alike) > 1:
            raise BadInput(
                f"agent_id: {agent_id!r} could be {alike[0]!r} or {alike[1]!r} in the policy; "
                "write it exactly as one of them"
            )
        return self.agents[alike[0]] if alike else self.policy

    def complete(self, intent: Intent) -> Intent:
        """A newly declared intent, checked, with the lists that the policy adds for its agent."""
        check_intent(intent)
        block = self.for_agent(intent.agent_id)
        added = {
            field: list(dict.fromkeys(getattr(intent, field) + getattr(block, field)))
            for field in _ADDED_TO_INTENTS
        }
        return validate(Intent, intent.as_json() | added, "intent")


_ADDED_TO_INTENTS = ("blocked_actions", "held_actions", "escalation_triggers")
#: An agent adds to these lists, and to those under `actions`. Replacing one could lift a block.
_ADDITIVE = (*_ADDED_TO_INTENTS, "actions")


def _folded(agent_id: str) -> str:
    """Whatever its case, its separators and the punctuation round it."""
    plain = unicodedata.normalize("NFKC", agent_id).casefold().strip(" .\"'`‘’“”")
    return re.sub(r"[\s_\u2010-\u2015-]+", "-", plain)


def _merged(shared: Any, own: Any, adds: bool = False) -> Any:
    if isinstance(shared, dict) and isinstance(own, dict):
        # An agent that chooses one end for an undecided hold does not inherit the other.
        if own.get("refuse_after_s") is not None:
            shared = shared | {"auto_approve_timeout_s": 0}
        elif own.get("auto_approve_timeout_s"):
            shared = shared | {"refuse_after_s": None}
        return shared | {
            name: _merged(shared.get(name), own[name], adds or name in _ADDITIVE) for name in own
        }
    if adds and shared is not None:
        one, other = ([each] if isinstance(each, str) else each for each in (shared, own))
        if isinstance(one, list) and isinstance(other, list):
            return one + other
    return own


#: One of these left blank is a value that got lost, or else it lifts what an agent inherits.
_SINGLE_VALUES = {
    name
    for model in (Monitoring, Thresholds, Review)
    for name, field in model.model_fields.items()
    if isinstance(field.default, str | int | float | None)
}


def _without_blanks(data: Any, depth: int = 5) -> Any:
    """A heading whose lines are all commented out reads as null, and means "the defaults"."""
    if not isinstance(data, dict) or not depth:
        return data
    kept: Json = {
        key: _without_blanks(value, depth - 1)
        for key, value in data.items()
        if value is not None or key in _SINGLE_VALUES
    }
    return kept


def load_policy(path: Path | None, environment: Mapping[str, str]) -> Policy:
    """The policy at `path`, else `zt.yaml` in the working folder, else the defaults."""
    if path is None and not DEFAULT_FILE.exists():
        if (near := DEFAULT_FILE.with_suffix(".yml")).exists():
            raise BadInput(f"found {near}: rename it to {DEFAULT_FILE}, or pass it as --config")
        return Policy.parse(None, environment)
    path = path or DEFAULT_FILE
    document = read_document(path)
    policy = Policy.parse(document, environment, str(path))
    if document is None:
        # A failed copy or redirection leaves such a file, and every block in the policy is lost.
        raise BadInput(
            f"{path} is empty, or holds only comments. For the defaults, write `policy: {{}}`."
        )
    return policy
