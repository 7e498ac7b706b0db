"""URLs, hosts and mail recipients."""

import ipaddress
import re
import socket
from dataclasses import dataclass
from email.utils import getaddresses
from urllib.parse import unquote, urlsplit

from zt.effects.action import UNKNOWN

IP = ipaddress.IPv4Address | ipaddress.IPv6Address

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]{0,30}://")
_NETWORK_URL = re.compile(r"(?:\w{1,8}\+)?(?:https?|wss?|s?ftps?|ssh|git|s3|gs)://\S", re.I)
_HOST = re.compile(r"[a-z0-9_.-]{1,253}")
_NUMERIC = re.compile(r"\d[0-9a-fx.]*")
_MAILBOX = re.compile(r"[\w.+'=#&/~-]{1,128}@([^@\s]{1,253})")
_DEFAULT_PORTS = {"http": "80", "https": "443"}


@dataclass(frozen=True, slots=True)
class Url:
    host: str
    #: Empty for the scheme's own.
    port: str
    #: The path and query, without a closing slash.
    rest: str


def has_scheme(text: str) -> bool:
    return _SCHEME.match(text) is not None


def is_network_url(text: str) -> bool:
    return _NETWORK_URL.match(text) is not None


def parse_url(text: str) -> Url | None:
    """None where the host is in doubt, as when clients would disagree about it."""
    text = text.strip()
    try:
        parts = urlsplit(text if has_scheme(text) else "//" + text.removeprefix("//"))
    except ValueError:
        return None
    # Browsers end the host at a backslash, and most libraries read on to the last "@".
    if "\\" in parts.netloc or parts.netloc.count("@") > 1 or not parts.netloc:
        return None
    place = parts.netloc.rpartition("@")[2]
    if place.startswith("["):
        name, _, port = place[1:].partition("]")
        port = port.removeprefix(":")
    else:
        name, _, port = place.partition(":")
    host = parse_host(name)
    if host is None or port.strip("0123456789" + UNKNOWN):
        return None
    rest = parts.path.rstrip("/") + (f"?{parts.query}" if parts.query else "")
    return Url(host, "" if port == _DEFAULT_PORTS.get(parts.scheme) else port, unquote(rest))


def parse_host(name: str) -> str | None:
    """One spelling for each host: small letters, Punycode, and IP addresses in their usual form."""
    if len(name) > 254:
        return None
    try:
        if ":" in name:
            address = ipaddress.IPv6Address(name)
            return str(address.ipv4_mapped or address)
        host = (name if name.isascii() else name.encode("idna").decode()).lower().removesuffix(".")
    except ValueError:
        return None
    if _NUMERIC.fullmatch(host):
        try:
            return socket.inet_ntoa(socket.inet_aton(host))
        except OSError:
            return host
    return host if _HOST.fullmatch(host) else None


def as_ip(host: str) -> IP | None:
    if not host[-1].isdigit() and ":" not in host:
        return None
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    if address := as_ip(host):
        return address.is_loopback or address.is_unspecified
    return host == "localhost" or host.endswith(".localhost")


def recipients(text: str) -> list[str]:
    """The addresses in a header such as `To`, without their display names."""
    text = re.sub(r"[;\r\n]", ",", text).strip(", ")
    if "<" not in text and '"' not in text and "@" in text:
        return [word.removeprefix("mailto:") for word in re.findall(r"[^\s,]+", text)]
    found = [address for _, address in getaddresses([text]) if address]
    # "Doe, Jo <jo@example.com>" is one recipient to a person, and no mail can go to "Doe".
    return [address for address in found if "@" in address] or ([text] if text else [])


def mail_domain(address: str) -> str | None:
    """None unless the address is a plain one: `%` and `!` can route mail onwards."""
    plain = _MAILBOX.fullmatch(address)
    return parse_host(plain[1]) if plain else None
