"""`judge: provider`: the way to a judge at the agent's own provider, with the agent's own key."""

from contextlib import suppress

from zt.errors import BadInput
from zt.judge import Asked, Endpoint
from zt.policy import RunPolicy
from zt.server.providers import Providers
from zt.wire import APIS, FAMILIES


def endpoints(providers: Providers, policy: RunPolicy, asked: Asked) -> list[Endpoint]:
    """By the API of the agent's request. Without one, by any that its provider may speak."""
    model = asked.model.lower()
    # The model's own family first, and then the one that serves the most others' models.
    for family in sorted(FAMILIES, key=lambda one: one.models in model)[::-1]:
        apis = [api for api in APIS if api.family == family.name and asked.api in ("", api.name)]
        with suppress(BadInput):
            upstream = providers.choose(policy, family.name)
            headers = {**family.own_headers, **upstream.authentication()}
            # Azure's URL needs a name even where the caller only asks whether there is a provider.
            urls = {api.name: str(upstream.url(api.path, asked.model or "-")) for api in apis}
            if urls:
                return [Endpoint(api, url, asked.model, headers) for api, url in urls.items()]
    keys = " or ".join(family.key_variable for family in reversed(FAMILIES))
    raise BadInput(f"the agent has no provider; set {keys}")
