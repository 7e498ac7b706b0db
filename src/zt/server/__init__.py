"""zt over HTTP: the gateway for agents, and the API and console for operators."""
