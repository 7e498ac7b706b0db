from base64 import b64encode

import pytest

from zt.mcp.text import text_of


def test_a_result_is_read_in_order_and_once():
    result = {
        "content": [{"type": "text", "text": "Line one\nLine two"}],
        "structuredContent": {"result": "Line one\nLine two", "rows": [{"day": "Monday"}, 7]},
        "requestState": "a-handle",
    }
    assert text_of(result) == "Line one\nLine two\nrows\nday\nMonday"


@pytest.mark.parametrize(
    ("data", "media", "read"),
    [
        ("Grüße".encode(), "image/png", "Grüße"),
        (b"Notes \xff", "text/plain", "Notes \ufffd"),
        (b"\x89PNG\xff", "image/png", ""),
    ],
)
def test_base64_is_read_if_it_holds_text_or_claims_to(data, media, read):
    encoded = b64encode(data).decode()
    for block in {"blob": encoded}, {"type": "image", "data": encoded}:
        assert text_of(block | {"mimeType": media}) == f"{read}\n{media}".lstrip()


def test_text_that_only_poses_as_base64_is_read():
    assert text_of({"type": "image", "data": "Plain words."}) == "Plain words."
