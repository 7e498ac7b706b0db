"""Where notifications go."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, StrictBool, model_validator

from zt.policy.run import OneOrMore
from zt.validation import Strict


def _variable(text: str) -> str:
    # A secret pasted here would otherwise be printed, as the name of a variable that is not set.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text) or text.startswith("whsec_"):
        raise ValueError("should be the name of an environment variable, not its value")
    return text


def _member_id(text: str) -> str:
    # A person can change their name in Slack, and take someone else's.
    if not re.fullmatch(r"[UW][A-Z0-9]+", text):
        raise ValueError("should be a Slack member ID such as U012AB3CD, from the person's profile")
    return text


Variable = Annotated[str, AfterValidator(_variable)]


class Channel(Strict):
    type: Literal["slack", "webhook"]
    #: A webhook's URL is a secret, so it comes from a variable.
    url_env: Variable
    #: Slack's signing secret, which turns its buttons on, or the key that signs a webhook.
    secret_env: Variable | None = None
    #: The Slack user ids that may press the buttons.
    approvers: Annotated[tuple[Annotated[str, AfterValidator(_member_id)], ...], OneOrMore] = ()
    #: Whether to include a call's arguments, with secrets masked.
    details: StrictBool = False

    @model_validator(mode="after")
    def _buttons_can_work(self) -> Self:
        if self.type == "webhook" and self.approvers:
            raise ValueError("approvers are for a channel of type slack")
        if self.type == "slack" and bool(self.approvers) != bool(self.secret_env):
            raise ValueError("Slack's buttons need both secret_env and approvers")
        return self


#: What `notify_channel` can name without a `channels` section.
BUILT_IN_CHANNELS = {
    "slack": Channel(type="slack", url_env="SLACK_WEBHOOK_URL"),
    "webhook": Channel(type="webhook", url_env="ZT_WEBHOOK_URL", secret_env="ZT_WEBHOOK_SECRET"),
}
