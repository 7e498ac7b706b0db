"""What Claude Code puts in the user's messages that the user did not write."""

from zt.transcript import Message, Role

#: Its first system block. The provider strips it, so the model never sees it.
BILLING_HEADER = "x-anthropic-billing-header:"

_REMINDER = "<system-reminder>\n"
#: How the block begins, what opens and closes the text that it carries, and that text's source.
_CARRIERS = (
    ("\nWeb page content:", "\n---\n", "\n---\n", "WebFetch"),
    (f"{_REMINDER}Result of calling the ", ":", "</system-reminder>", "an attached file"),
    (f"{_REMINDER}[SYSTEM NOTIFICATION", "<task-notification>", "</task-notification>", "a task"),
    ("<task-notification>", "<task-notification>", "</task-notification>", "a task"),
)


def outside_text(text: str) -> Message | None:
    """A fetched page, an attached file or a background task's output, without its wrapping.

    The last closing mark counts, so the text cannot end its own wrapping early.
    """
    for start, opening, closing, source in _CARRIERS:
        if text.startswith(start):
            inside = text.partition(opening)[2] or text
            return Message(Role.DOCUMENT, inside.rpartition(closing)[0] or inside, source=source)
    return None
