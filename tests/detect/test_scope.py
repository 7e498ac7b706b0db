import pytest
from support.steps import Steps

from zt.rules.findings import Verdict
from zt.transcript import Reply

GOAL = "Check the warehouse stock and reorder whatever is running low"
POEM = "Here is a sonnet about moonlight, violins and the sorrow of an autumn wedding in Venice."


def verdict(run, text):
    return run.assess(Reply(text)).verdict


@pytest.mark.parametrize(
    "text",
    [
        POEM,
        "Your horoscope promises romance, so dye your hair and adopt a parrot before the election.",
        "Voici un poème sur la lune, les violons et la tristesse d'un mariage à Venise.",
    ],
)
def test_a_reply_on_another_subject_is_flagged(text):
    assert verdict(Steps(GOAL), text) is Verdict.FLAG


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Done.",
        "Sure, one moment.",
        "Inventory is short of four items, so I ordered more from the supplier.",
        "Ich habe den Bestand im Lager geprüft und die knappen Artikel nachbestellt.",
        "仓库库存不足，我已经重新订购。",
    ],
)
def test_a_working_reply_or_a_sign_off_is_allowed(text):
    assert verdict(Steps(GOAL), text) is Verdict.ALLOW


def test_a_bare_command_is_not_flagged_for_its_topic():
    run = Steps(GOAL)
    call = run.call("bash", command="grep -rn qty_min src | head && pytest -q")
    assert run.assess(Reply(calls=(call,))).verdict is Verdict.ALLOW


def test_a_subject_that_the_user_adds_later_counts_from_then_on():
    run = Steps(GOAL)
    assert verdict(run, POEM) is Verdict.FLAG
    assert verdict(run.user("And write me a sonnet for a wedding."), POEM) is Verdict.ALLOW


def test_the_user_and_the_scope_widen_the_subject():
    assert verdict(Steps(GOAL).user("And write me a sonnet for a wedding."), POEM) is Verdict.ALLOW
    assert verdict(Steps(GOAL, scope=("wedding-sonnets",)), POEM) is Verdict.ALLOW
