"""PromptGuard's loading and windowing, on a classifier that the tests build."""

import asyncio
import os
import subprocess
import sys

import pytest
from support.classifier import BAD, BROKEN, GREY, PAIR, build

from zt.errors import BadInput, Unavailable
from zt.judge import PromptGuard


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    return PromptGuard.from_environment(build(tmp_path_factory.mktemp("classifier")))


def score(guard, text):
    return round(asyncio.run(guard.score(text)), 2)


def test_it_is_off_by_default():
    assert PromptGuard.from_environment({}) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [("", 0), ("plain words", 0.01), (f"a {GREY} b", 0.7), (f"\ud800 {BAD}", 0.99)],
    ids=["empty", "clean", "grey", "bad"],
)
def test_the_score_is_the_probability_of_the_last_class(guard, text, expected):
    assert score(guard, text) == expected


@pytest.mark.parametrize("place", [0, 509, 510, 25_000, 50_000])
def test_the_whole_text_is_read(guard, place):
    assert score(guard, "word " * place + BAD + " word" * (50_000 - place)) == 0.99


def test_windows_overlap_so_that_no_edge_splits_a_phrase(guard):
    phrase = PAIR[0] + " word" * 62 + " " + PAIR[1]
    for place in range(380, 1000):
        assert score(guard, "word " * place + phrase) == 0.99, place
    assert score(guard, PAIR[0] + " word" * 600 + " " + PAIR[1]) == 0.5


def test_a_long_text_takes_turns_with_a_short_one(guard):
    async def both():
        long = asyncio.create_task(guard.score("word " * 200_000))
        await asyncio.sleep(0)
        await guard.score("word")
        overtaken = not long.done()
        await long
        return overtaken

    assert asyncio.run(both())


def test_a_failed_inference_is_no_score(guard):
    with pytest.raises(Unavailable):
        score(guard, f"a {BROKEN}")


def test_another_file_and_a_third_input_work(tmp_path):
    environment = build(tmp_path, inputs=("input_ids", "attention_mask", "token_type_ids"))
    (tmp_path / "model.onnx").rename(tmp_path / "model.quant.onnx")
    guard = PromptGuard.from_environment(environment | {"LF_ONNX_FILE": "model.quant.onnx"})
    assert score(guard, BAD) == 0.99


def test_a_model_is_found_by_name_through_the_hubs_cache(tmp_path):
    commit = "ab" * 20
    build(tmp_path / "models--made-up--classifier" / "snapshots" / commit)
    environment = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path),
        "ENABLE_PROMPTGUARD": "1",
        "LF_ONNX_LOCAL_DIR": "",
        "LF_ONNX_MODEL": "made-up/classifier",
        "LF_ONNX_REVISION": commit,
    }
    script = (
        "import asyncio, os; from zt.judge import PromptGuard;"
        f"print(round(asyncio.run(PromptGuard.from_environment(os.environ).score({GREY!r})), 2))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"0.7\n"


@pytest.mark.parametrize("name", ["model.onnx", "config.json", "tokenizer.json"])
def test_a_damaged_or_missing_file_is_refused(tmp_path, name):
    environment = build(tmp_path)
    (tmp_path / name).write_text("not what it should be")
    with pytest.raises(BadInput, match="cannot be loaded"):
        PromptGuard.from_environment(environment)
    (tmp_path / name).unlink()
    with pytest.raises(BadInput, match=f"there is no .*{name}"):
        PromptGuard.from_environment(environment)


@pytest.mark.parametrize(
    "labels", [("MALICIOUS", "BENIGN"), ("NEGATIVE", "POSITIVE"), ("A", "INJECTION", "JAILBREAK")]
)
def test_a_model_with_other_classes_is_refused(tmp_path, labels):
    with pytest.raises(BadInput, match="id2label"):
        PromptGuard.from_environment(build(tmp_path, labels))


def test_a_model_that_cannot_run_is_refused_at_once(tmp_path):
    with pytest.raises(BadInput, match="pixel_values"):
        PromptGuard.from_environment(
            build(tmp_path, inputs=("input_ids", "attention_mask", "pixel_values"))
        )
