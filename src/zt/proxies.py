"""Which proxy the environment names for an address, for all of zt's own requests."""

from urllib.parse import urlsplit

LOOPBACK = "localhost", "127.0.0.1", "::1"


def proxy_for(url: object) -> str | None:
    """aiohttp's own `trust_env` would also send credentials from .netrc, and costs a thread hop."""
    parts = urlsplit(str(url))
    if parts.hostname in LOOPBACK:
        return None
    from urllib.request import getproxies, proxy_bypass  # slow to import

    proxies = getproxies()
    general = proxies.get("all", "")
    proxy = proxies.get(parts.scheme) or (not general.startswith("socks") and general)
    if not proxy or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
