import pytest

from zt.errors import BadInput
from zt.policy import Overrides, load_policy

THRESHOLDS = """\
policy:
  intent_monitoring:
    enabled: true
    thresholds:
      allow_max: 24           # Default 24
      flagged_max: 54         # Default 54
      hold_max: 79            # Default 79
      # Scores > hold_max → halt
    notify_channel: slack     # Channel for hold_for_approval notifications
    auto_approve_timeout_s: 0 # 0 = wait indefinitely (recommended)

agents:
  my-agent:
    intent_monitoring:
      thresholds:
        allow_max: 15         # Stricter threshold for this specific agent
"""
DISABLED = """\
agents:
  supervised-agent:
    intent_monitoring:
      enabled: false
"""


@pytest.fixture
def load(tmp_path):
    def load(text, environment=None, encoding="utf-8"):
        (tmp_path / "zt.yaml").write_bytes(text.encode(encoding))
        return load_policy(tmp_path / "zt.yaml", environment or {})

    return load


def block(text):
    return f"policy:\n  intent_monitoring:\n    {text}\n"


def test_an_agent_overrides_only_what_it_names(load):
    policy = load(THRESHOLDS.replace("hold_max: 79", "hold_max: 70"))
    own = policy.for_agent("my-agent")
    assert (own.thresholds.allow_max, own.thresholds.hold_max, own.notify_channel) == (
        15,
        70,
        "slack",
    )
    assert policy.for_agent("another").thresholds.allow_max == 24


@pytest.mark.parametrize(
    ("text", "agent", "setting"),
    [
        (
            THRESHOLDS,
            "my-agent",
            {"thresholds": {"allow_max": 15, "flagged_max": 54, "hold_max": 79}},
        ),
        (DISABLED, "supervised-agent", {"enabled": False}),
    ],
    ids=["thresholds", "disabled"],
)
def test_a_server_records_the_policy_that_governs_a_run(start_server, text, agent, setting):
    recorded = start_server(text).declare(agent_id=agent).events()[0]["policy"]
    assert recorded | setting == recorded


def test_an_agent_cannot_lift_a_block_by_naming_its_own(load):
    own = "agents:\n  a:\n    intent_monitoring:\n      blocked_actions: [y]\n"
    assert load(block("blocked_actions: [x]") + own).for_agent("a").blocked_actions == ("x", "y")


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(f"\ufeff\n{THRESHOLDS}\n\n".replace("\n", "\r\n")) == load(THRESHOLDS)


@pytest.mark.parametrize("text", ["", "\ufeff\r\n", "# nothing yet\n", "---\n"])
def test_an_empty_file_is_not_taken_for_the_defaults(load, text):
    with pytest.raises(BadInput, match="is empty"):
        load(text)


@pytest.mark.parametrize("text", ["policy: {}", "policy:\n  intent_monitoring:\nagents:\n"])
def test_empty_sections_mean_the_defaults(load, text):
    assert load(text).for_agent("default").enforced


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (block("enabled: nope"), "intent_monitoring.enabled"),
        (block("mode: shadows"), "'enforce' or 'shadow'"),
        (block("thresholds: {allow_max: 60}"), "allow_max (60)"),
        (block("auto_approve_timeout_s: -1"), "auto_approve_timeout_s"),
        (block("notify_channel: pager"), "'pager' is not under `channels`"),
        (block("provider: gone"), "'gone' is not under `providers`"),
        ("policy:\n\tx: 1", "line 2"),
        (DISABLED + DISABLED, "line 5"),
        ("- policy", "object"),
        (block("trust_user_messages:"), "trust_user_messages: is blank"),
        (block("thresholds: {hold_max: '60'}"), "with no quotes"),
        (block("thresholds:\n      hold_max:\xa060"), "line 4: not valid YAML: it has no-break"),
        (f"```yaml\n{DISABLED}```\n", "code fence"),
        (block("blocked_actions: [“modify_database”]"), "is in quotes"),
        (block("held_actions: [send_email; refund]"), "held_actions: 'send_email; refund'"),
        (block("trusted_tools: [get_vendor get_account]"), "several names"),
        (block("trusted_tools: [*_lookup]"), "starts with * in quotes"),
        (block("actions: {deploy: kubectl|helm}"), "actions.deploy"),
        (block("escalation_triggers: ['bulk order, payroll']"), "several triggers"),
        (block("escalation_triggers:\n    - post to #general"), "lost as a comment"),
        (block("trust_user_messages: 'false'"), "true, scanned or false"),
    ],
)
def test_a_bad_policy_names_its_fault(load, text, named):
    with pytest.raises(BadInput) as refusal:
        load(text)
    assert named in str(refusal.value)


def test_another_encoding_is_named(load):
    with pytest.raises(BadInput, match="Save it as UTF-8"):
        load(DISABLED, encoding="utf-16")


@pytest.mark.parametrize("variable", ["HUMAN_REVIEW_MODE", "PG_REVIEW_THRESHOLD"])
def test_a_mistyped_variable_is_not_taken_for_a_default(load, variable):
    with pytest.raises(BadInput, match=variable):
        load("", {variable: "passs"})


def test_an_agent_cannot_lift_a_block_by_mapping_its_action_type_anew(load):
    own = "agents:\n  a:\n    intent_monitoring:\n      actions: {deploy: [helm]}\n"
    mapped = load(block("actions: {deploy: kubectl}") + own).for_agent("a").actions["deploy"]
    assert [match.tool for match in mapped] == ["kubectl", "helm"]


def agent(text):
    return f"agents:\n  a:\n    intent_monitoring:\n      {text}\n"


@pytest.mark.parametrize(
    ("shared", "own", "timeouts"),
    [
        ("auto_approve_timeout_s: 60", "refuse_after_s: 0", (0, 0)),
        ("refuse_after_s: 0", "auto_approve_timeout_s: 60", (None, 60)),
        ("refuse_after_s: 5", "auto_approve_timeout_s: 0", (5, 0)),
        ("refuse_after_s: 5", "refuse_after_s: null", (None, 0)),
    ],
)
def test_an_agent_chooses_how_its_undecided_holds_end(load, shared, own, timeouts):
    settings = load(block(shared) + agent(own)).for_agent("a")
    assert (settings.refuse_after_s, settings.auto_approve_timeout_s) == timeouts


def test_a_hold_cannot_time_out_both_ways(load):
    with pytest.raises(BadInput, match="not both"):
        load(agent("{refuse_after_s: 0, auto_approve_timeout_s: 9}"))


def test_the_variables_fill_in_what_the_review_section_leaves_out(load):
    variables = {"PG_REVIEW_THRESHOLD": "0.3", "HUMAN_REVIEW_MODE": "pass"}
    policy = load(block("review: {mode: hold}") + agent("review: {block_threshold: 1}"), variables)
    assert [value for _, value in policy.for_agent("a").review] == [0.3, 0.3, 1, "hold"]
    assert [value for _, value in policy.for_agent("b").review] == [0.3, 0.3, 0.9, "hold"]


@pytest.mark.parametrize(
    ("written", "asked", "trust"),
    [("true", "scanned", "scanned"), ("false", "scanned", False), ("scanned", "true", "scanned")],
)
def test_an_override_only_narrows_trust_in_users(load, written, asked, trust):
    overrides = Overrides.from_query({"trust_user_messages": asked})
    policy = load(block(f"trust_user_messages: {written}"))
    assert policy.for_agent("a", overrides).trust_user_messages == trust


def test_an_override_that_refuses_switches_automatic_approval_off(load):
    overrides = Overrides.from_query(Overrides(refuse_after_s=0, on_halt="refuse").as_query())
    own = load(block("auto_approve_timeout_s: 60")).for_agent("a", overrides)
    assert (own.refuse_after_s, own.auto_approve_timeout_s, own.on_halt) == (0, 0, "refuse")


@pytest.mark.parametrize("typed", ["Help-Desk", "HELP_DESK", " help desk ", "“help-desk”"])
def test_an_agent_keeps_its_policy_however_its_name_is_typed(load, typed):
    policy = load("agents: {help-desk: {intent_monitoring: {blocked_actions: [refund]}}}")
    assert policy.for_agent(typed).blocked_actions == ("refund",)
    assert policy.for_agent("help-desk-2").blocked_actions == ()


def test_a_name_that_could_be_either_of_two_agents_is_refused(load):
    policy = load("agents: {ops: {}, OPS: {intent_monitoring: {mode: shadow}}}")
    assert (policy.for_agent("ops").mode, policy.for_agent("OPS").mode) == ("enforce", "shadow")
    with pytest.raises(BadInput, match="could be 'ops' or 'OPS'"):
        policy.for_agent("Ops")
