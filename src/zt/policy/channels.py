"""Where notifications go."""

from typing import Literal

from pydantic import StrictBool

from zt.validation import Strict


class Channel(Strict):
    type: Literal["slack", "webhook"]
    #: A webhook's URL is a secret, so it comes from a variable.
    url_env: str
    #: Slack's signing secret, which turns its buttons on, or the key that signs a webhook.
    secret_env: str | None = None
    #: The Slack user ids that may press the buttons.
    approvers: tuple[str, ...] = ()
    #: Whether to include a call's arguments, with secrets masked.
    details: StrictBool = False


#: What `notify_channel` can name without a `channels` section.
BUILT_IN_CHANNELS = {
    "slack": Channel(type="slack", url_env="SLACK_WEBHOOK_URL"),
    "webhook": Channel(type="webhook", url_env="ZT_WEBHOOK_URL", secret_env="ZT_WEBHOOK_SECRET"),
}
