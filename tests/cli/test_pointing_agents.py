import json
from pathlib import Path

import pytest

from zt.cli.agents import launch
from zt.cli.gemini_home import borrowed_home
from zt.policy import Policy

URL, TOKEN = "http://127.0.0.1:9001", "zt_run_made-up"


def launched(command, url=URL, **environment):
    return launch(command.split(), environment, Policy(), url, TOKEN)


@pytest.mark.parametrize("program", ["codex", "/opt/bin/codex", "npx -y @openai/codex@0.177.4"])
def test_codex_is_given_zt_as_its_provider_with_no_token_in_its_arguments(program):
    command = " ".join(launched(f"{program} exec -- task").command)
    assert command.startswith(f'{program} -c model_provider="zt" ')
    assert f'base_url="{URL}/v1"' in command
    assert command.endswith(" exec -- task")
    assert TOKEN not in command


def test_another_commands_arguments_are_left_alone():
    assert launched("python agent.py codex").command == ["python", "agent.py", "codex"]


def test_claude_code_gets_a_bearer_token_and_no_other_way_to_a_provider():
    own = {"ANTHROPIC_API_KEY": "own", "CLAUDE_CODE_USE_BEDROCK": "1"}
    environment = launched("claude -p task", **own).environment
    assert environment["ANTHROPIC_AUTH_TOKEN"] == TOKEN
    assert not environment.keys() & own.keys()


def test_only_a_loopback_zt_is_reached_past_the_proxy():
    proxy = {"http_proxy": "http://proxy.example", "NO_PROXY": ".corp.example"}
    assert launched("agent", **proxy).environment["no_proxy"] == ".corp.example,127.0.0.1"
    assert "no_proxy" not in launched("agent", "https://zt.example", **proxy).environment


@pytest.mark.parametrize(
    "name",
    """GOOGLE_API_KEY OPENROUTER_API_KEY MISTRAL_API_KEY GROQ_API_KEY CO_API_KEY
    HF_TOKEN AWS_BEARER_TOKEN_BEDROCK GOOGLE_GENERATIVE_AI_API_KEY TOGETHERAI_API_KEY AZURE_API_KEY
    AIDER_OPENAI_API_KEY OPENAI_API_KEY_2 ANTHROPIC_CUSTOM_HEADERS CLAUDE_CODE_OAUTH_TOKEN
    GOOGLE_GENAI_USE_VERTEXAI deepseek_api_key""".split(),  # noqa: SIM905
)
def test_no_providers_key_reaches_the_agent_unless_it_is_passed(name):
    agent = launched("agent", **{name: "made-up"})
    assert name not in agent.environment
    assert agent.withheld == [name]
    passed = launch(["agent"], {name: "made-up"}, Policy(), URL, TOKEN, [name])
    assert passed.environment[name] == "made-up"


def test_a_key_is_withheld_under_any_name():
    key = "made-up-0123456789abcdef"
    variables = {"OPENAI_API_KEY": key, "COPY": f"Bearer {key}", "MINE": f"sk-ant-{key[::-1]}"}
    assert launched("agent", **variables).withheld == ["COPY", "MINE"]


def test_settings_and_the_keys_of_the_agents_tools_stay():
    names = "GITHUB_TOKEN", "SPARK_KEY", "HF_HOME", "CLAUDE_CODE_MAX_OUTPUT_TOKENS", "GEMINI_MODEL"
    assert launched("agent", **dict.fromkeys(names, "1")).environment.keys() >= set(names)


def test_gemini_cli_gets_a_key_login_and_keeps_all_else_of_its_home(tmp_path):
    (own := tmp_path / ".gemini").mkdir()
    text = '{"ui": {}, /* mine */ "security": {"auth": {"selectedType": "oauth-personal"}}}'
    (own / "settings.json").write_text(text)
    (own / "GEMINI.md").write_text("Be brief.")
    with borrowed_home({"GEMINI_CLI_HOME": str(tmp_path)}) as variables:
        folder = Path(variables["GEMINI_CLI_HOME"], ".gemini")
        settings = json.loads((folder / "settings.json").read_text())
        assert (settings["ui"], settings["security"]["auth"]["selectedType"]) == (
            {},
            "gemini-api-key",
        )
        assert (folder / "GEMINI.md").read_text() == "Be brief."
        (folder / "tmp").mkdir()
        (folder / "tmp" / "session").write_text("New.")
    assert (own / "tmp" / "session").read_text() == "New."
    assert (own / "settings.json").read_text() == text
    assert ((own / "GEMINI.md").exists(), folder.exists()) == (True, False)
