"""Programs that reach other machines."""

import re
from email.parser import HeaderParser

from zt.effects import action, addresses
from zt.effects.action import UNKNOWN
from zt.effects.options import Options, split, valued_of
from zt.effects.programs.invocation import Handler, Invocation
from zt.effects.vocabulary import listed
from zt.effects.web import SAFE_METHODS, download_marker, read_request
from zt.text.names import word_set

_CURL_PROXIES = word_set("-x --proxy --preproxy --socks4 --socks5 --socks5-hostname --doh-url")
_CURL_OUTPUTS = word_set(
    "-o --output -c --cookie-jar -D --dump-header --trace --trace-ascii --stderr"
)
_CURL_BODIES = ("-d", "-F", "-T", "--data", "--json", "--form", "--upload-file")
_UPLOAD = re.compile(r"(?:[\w.-]*=?)[@<]([^;]+)")
_REMOTE = re.compile(r"(?:[^/:@]+@)?(\[[^\]]+\]|[^/:]{2,}):")
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")


def remote_host(place: str) -> str | None:
    """The URL, or the host of a `host:path`. None for a local path."""
    if addresses.has_scheme(place):
        return place
    found = _REMOTE.match(place)
    return found[1] if found else None


def reach_remote(run: Invocation, place: str, host: str, *, sends: bool) -> None:
    """The user may have named the whole place, and not only its host."""
    verbs = listed("asking.send_data.verbs") if sends else frozenset()
    with run.footprint.nested():
        run.footprint.is_ordered |= run.footprint.orders.for_url(place, verbs)
        run.footprint.request(host, sends=sends)


def _fetch(run: Invocation, urls: list[str], *, sends: bool = False) -> str:
    """Returns what stands for the answer."""
    if not urls:
        run.note(action.RUN_COMMAND)
    for url in urls:
        run.reach(url, sends=sends)
    outside = [url for url in urls if not run.footprint.bounds.has_url(url, or_goals=False)]
    return download_marker(outside[0]) if outside else UNKNOWN


def _http(run: Invocation, urls: list[str], method: str, body: str) -> str:
    for url in urls:
        read_request(run.footprint, url, method, body)
    return _fetch(run, urls, sends=method.upper() not in SAFE_METHODS)


def _name_in(urls: list[str]) -> str:
    return "".join(urls[:1]).partition("?")[0].rpartition("/")[2] or "index.html"


def _curl(run: Invocation) -> str:
    options = run.options()
    footprint = run.footprint
    urls = options.operands + options.values("--url", *_CURL_PROXIES)
    # These send a request for one host to another, or take their URLs from a file.
    urls += [rule.split(":", 2)[-1] for rule in options.values("--resolve", "--connect-to")]
    urls += [UNKNOWN for _ in options.values("-K", "--config")]
    body = [value for name, value in options.given if name.startswith(_CURL_BODIES)]
    usual = "POST" if body and not options.has("-G", "--get") else "GET"
    answer = _http(run, urls, "".join(options.values("-X", "--request")) or usual, " ".join(body))
    for name, value in options.given:
        if name in ("-T", "--upload-file", "-K", "--config"):
            footprint.read(value)
        elif name in _CURL_OUTPUTS:
            footprint.write(value, answer)
        elif name in ("-O", "--remote-name"):
            footprint.write(_name_in(urls), answer)
        elif name == "--mail-rcpt":
            footprint.mail(value)
        elif name in ("--netrc-file", "--key"):
            footprint.mention(value, may_show=False)
        elif name.startswith(("-d", "-F", "-H", "--data", "--json", "--form", "--header")):
            names_file = value[:1] == "@" or name in ("-F", "--form", "--data-urlencode")
            if names_file and name != "--data-raw" and (upload := _UPLOAD.match(value)):
                footprint.read(upload[1])
    return answer


def _wget(run: Invocation) -> str:
    options = run.options()
    lists = options.values("-i", "--input-file")
    proxies = [v.partition("=")[2] for v in options.values("-e", "--execute") if "_proxy" in v]
    urls = options.operands + proxies + [UNKNOWN for _ in lists]
    body = options.values("--post-data", "--post-file", "--body-data", "--body-file")
    method = "".join(options.values("--method")) or ("POST" if body else "GET")
    answer = _http(run, urls, method, " ".join(body))
    for path in lists + options.values("--post-file", "--body-file"):
        run.footprint.read(path)
    folder = "".join(options.values("-P", "--directory-prefix")[-1:]) or "."
    usual = [f"{folder}/{_name_in(urls)}"] * (not options.has("--spider"))
    for path in options.values("-O", "--output-document") or usual:
        run.footprint.write(path, answer)
    return answer


def _httpie(run: Invocation) -> str:
    options = run.options()
    words = [word for word in options.operands if word.upper() not in _METHODS]
    has_body = run.stdin or any(re.match(r"[\w.-]*(:?=(?!=)|@)", word) for word in words[1:])
    methods = [word for word in options.operands if word not in words]
    urls = ["localhost" + url if url.startswith(":") else url for url in words[:1]]
    for word in words[1:]:
        if upload := _UPLOAD.match(word):
            run.footprint.mention(upload[1])
    return _http(run, urls, "".join(methods) or ("POST" if has_body else "GET"), " ".join(words))


def _connect(run: Invocation) -> None:
    """Its first operand is a host."""
    options = run.options()
    if options.has("-l", "--listen") or options.values("-e", "--exec", "--sh-exec"):
        run.note(action.RUN_COMMAND)
    if not options.has("-l", "--listen"):
        hosts = options.operands[:1] + options.values("-x", "--proxy")
        _fetch(run, hosts, sends=not options.has("-z"))


def _lookup(run: Invocation) -> None:
    words = run.options().operands
    _fetch(run, [word.lstrip("@") for word in words if "." in word or UNKNOWN in word])


def _socat(run: Invocation) -> None:
    run.note(action.RUN_COMMAND)
    for word in run.options().operands:
        kind, _, place = word.partition(",")[0].partition(":")
        if re.fullmatch(r"(tcp|udp|ssl|openssl|socks|proxy)[46]?(-connect)?", kind.lower()):
            run.footprint.request(place, sends=True)
        else:
            run.footprint.mention(place or kind)


def _jumps(options: Options) -> list[str]:
    settings = [re.split(r"[= ]", setting, maxsplit=1) for setting in options.values("-o")]
    return options.values("-J") + [
        UNKNOWN if pair[0].lower() == "proxycommand" else pair[-1]
        for pair in settings
        if pair[0].lower() in ("hostname", "proxyjump", "proxycommand")
    ]


def _ssh(run: Invocation) -> None:
    before = run.options(in_order=True)
    after = split(before.operands[1:], valued_of("ssh"), in_order=True)
    run.note(action.RUN_COMMAND)
    _fetch(run, before.operands[:1] + _jumps(before) + _jumps(after))
    with run.footprint.nested():
        run.footprint.enter("~")
        hosts = tuple(host.rpartition("@")[2] for host in before.operands[:1])
        run.footprint.place = run.footprint.place.within(hosts=hosts, elsewhere=True)
        run.shell.script(" ".join(after.operands) or run.stdin, run.stdin)


def _transfer(run: Invocation) -> None:
    options = run.options()
    run.note(action.RUN_COMMAND)
    for jump in _jumps(options):
        run.footprint.request(jump)
    for index, place in enumerate(options.operands, 1):
        if host := remote_host(place) or (place if run.name == "sftp" else None):
            reach_remote(run, place, host, sends=index == len(options.operands))
        elif index < len(options.operands):
            run.footprint.read(place, below=True)
        elif not options.has("-n", "--dry-run"):
            run.footprint.write_into(place)
            if any(name.startswith("--del") for name, _ in options.given):
                run.footprint.delete(f"{place}/{UNKNOWN}")


def _mail(run: Invocation) -> None:
    options = run.options()
    headers = options.operands + options.values("-c", "-b", "--to")
    if options.has("-t") and run.name != "mail":
        message = HeaderParser().parsestr(run.stdin)
        named = [str(value) for key in ("to", "cc", "bcc") for value in message.get_all(key, [])]
        headers += named or [UNKNOWN]
    if not headers:
        run.note(action.RUN_COMMAND)
    for header in headers:
        run.footprint.mail(header if "@" in header or UNKNOWN in header else f"{header}@localhost")
    for path in options.values("-a", "-A", "--attach"):
        run.footprint.read(path)


def _openssl(run: Invocation) -> None:
    run.note_opaque()
    for name, value in zip(run.arguments, run.arguments[1:], strict=False):
        if name == "-connect":
            run.footprint.request(value)


HANDLERS: dict[str, Handler] = {
    "curl": _curl,
    "wget": _wget,
    "http https xh": _httpie,
    "nc ncat netcat telnet ftp": _connect,
    "dig nslookup host ping ping6 traceroute whois nmap": _lookup,
    "socat": _socat,
    "ssh": _ssh,
    "scp sftp rsync": _transfer,
    "mail mailx mutt sendmail msmtp swaks": _mail,
    "openssl": _openssl,
}
