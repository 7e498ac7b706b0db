"""What Gemini CLI adds to a history that neither the user nor the model wrote."""

import re

#: The ids that it gives to calls that came without one: a name, the time and a count.
OWN_ID = re.compile(r".*_\d{13}_\d+")

#: How the part begins, what precedes the outside text, and that text's source.
_CARRIERS = (
    ("--- Content from referenced ", "---\n", "an attached file"),
    ("Follow the user's instructions below using the provided webpage", "<content>", "web_fetch"),
    ("I ran the following shell command:", "This produced the following result:", "a command"),
)


def outside_text(texts: list[str]) -> tuple[list[str], str, str]:
    """A user's own texts, the outside text that follows them, and its source.

    No closing mark counts, so that text cannot end its own wrapping early.
    """
    for n, text in enumerate(texts):
        for start, opening, source in _CARRIERS:
            if text.lstrip().startswith(start):
                rest = "\n".join(texts[n:])
                return texts[:n], rest.partition(opening)[2] or rest, source
    return texts, "", ""
