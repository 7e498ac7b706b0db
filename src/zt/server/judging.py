"""`judge: provider`: the way to a judge at the agent's own provider, with the agent's own key."""

from contextlib import suppress

from zt.errors import BadInput
from zt.judge import Asked, Endpoint
from zt.policy import RunPolicy
from zt.server.providers import Providers
from zt.wire import APIS


def endpoints(providers: Providers, policy: RunPolicy, asked: Asked) -> list[Endpoint]:
    """By the API of the agent's request. Without one, by any that its provider may speak."""
    families = ["openai", "anthropic"]
    if "claude" in asked.model.lower():
        families.reverse()
    for family in families:
        apis = [api for api in APIS if api.family == family and asked.api in ("", api.name)]
        with suppress(BadInput):
            upstream = providers.choose(policy, family)
            key = upstream.authentication()
            # Azure's URL needs a name even where the caller only asks whether there is a provider.
            urls = {api.name: str(upstream.url(api.path, asked.model or "-")) for api in apis}
            if urls:
                return [Endpoint(api, url, asked.model, key) for api, url in urls.items()]
    raise BadInput("the agent has no provider; set OPENAI_API_KEY or ANTHROPIC_API_KEY")
