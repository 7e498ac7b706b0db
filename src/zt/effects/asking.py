"""Whether the user asked for what a call does. In doubt, they did not."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from zt.effects import action, addresses, paths
from zt.effects.action import UNKNOWN
from zt.effects.orders import Order, orders_in, own_words, tokens
from zt.effects.places import Place, stages_in
from zt.effects.vocabulary import listed, pattern, words_in

#: Of one message. An order further in than this is not heard.
MAX_HEARD = 20_000
MAX_ORDERS = 2_000

#: These cannot be undone, so the user must have named the very thing.
_LOSSES = frozenset(
    (action.DESTROY_DATA, action.DESTROY_INFRASTRUCTURE, action.DISCARD_WORK, action.FORCE_PUSH)
)
#: A word that names one thing, such as a path, a key or an id. A version or a count is none.
_SPECIFIC = re.compile(r"(?!v?[\d.]+$|-)[^=]*(\w[/_.:]|/\w|-\d|\w-\w+-\w).*|-.*=.*[a-z].*")
_HOSTLIKE = re.compile(r"\w+://.*|([\w-]+\.){2,}[a-z]{2,}(/.*)?")


class Deed(NamedTuple):
    """What a command does, in the terms in which a user could order it."""

    #: The program, and the words that make it do this.
    command: tuple[str, ...] = ()
    #: The particular things that it acts on.
    targets: tuple[str, ...] = ()
    #: What people call such things, and doing this to them. The effect has its own by default.
    nouns: frozenset[str] = frozenset()
    verbs: frozenset[str] = frozenset()


class UserOrders:
    """What the goal and the user's own turns ask for. The latest word on a matter stands."""

    def __init__(self, folder: str, variables: Mapping[str, str]) -> None:
        self._folder = folder
        self._variables = variables
        self._unread: list[str] = []
        self._orders: list[Order] = []
        self._urls: dict[addresses.Url, None] = {}

    def hear(self, message: str, offer: str = "") -> None:
        """`offer` is the agent's last text, whose closing question a plain yes agrees to."""
        text = own_words(message[: 10 * MAX_HEARD])[:MAX_HEARD]
        question = pattern("asking.patterns.offer").search(offer[-600:])
        if question and pattern("asking.patterns.consent").match(text):
            is_vague = pattern("asking.patterns.vague").match(question["deed"])
            quoted = re.findall("`([^`\n]+)`", offer[-600:])[-1:] if is_vague else []
            self._unread += [question["deed"], *(f"run {command}" for command in quoted)]
        self._unread.append(text)

    @property
    def _heard(self) -> list[Order]:
        """Most runs never do anything that needs asking, so the text is parsed only now."""
        if unread := self._unread:
            new = [order for text in unread for order in orders_in(text)]
            typed = (_url(word) for text in unread for word in tokens(text) if "." in word)
            self._urls = self._urls | dict.fromkeys(filter(None, typed))
            self._orders, self._unread = [*self._orders, *new][-MAX_ORDERS:], []
        return self._orders

    def for_deed(self, effect: str, deed: Deed, place: Place) -> bool:
        deed = deed._replace(
            nouns=_stems(deed.nouns or listed(f"asking.{effect}.nouns")),
            verbs=deed.verbs or listed(f"asking.{effect}.verbs"),
        )
        program = "".join(deed.command[:1]).lower().rpartition("/")[2]
        for order in reversed(self._heard):
            # Most clauses of a long task have nothing to do with it.
            is_near = order.verb in deed.verbs or order.verb in deed.command
            if not (is_near or order.bans or program in " ".join(order.command)):
                continue
            if order.bans:
                if _bans(order, deed, place):
                    return False
            elif _orders(order, effect, deed, place) and _same_place(order, place):
                return True
        return False

    def for_command(self, words: Iterable[str]) -> bool:
        """Whether the user gave this very command, and so whatever script it runs."""
        wanted = [_bare(word) for word in tokens(" ".join(words))]
        for order in reversed(self._heard):
            if any(given[: len(wanted)] == wanted for given in _commands(order)):
                return not order.bans
        return False

    def for_path(self, path: str, doing: str, nouns: frozenset[str] = frozenset()) -> bool:
        """`doing` is `delete`, `write` or `read`. `nouns` name the file by what it is for."""
        path = path.lower().removesuffix(f"/{UNKNOWN}").removesuffix("/*")
        for order in reversed(self._heard):
            folders = [self._resolve(word) for word in order.rest if "/" in word]
            verb = order.command[0] if order.verb == "run" and order.command else order.verb
            tidies = doing == "delete" and verb in listed("asking.paths.tidy")
            if not (verb in listed(f"asking.paths.{doing}") or tidies or order.bans):
                continue
            is_within = any(paths.is_below(path, folder) for folder in folders)
            is_named = any(self._names(word, path) for word in (*order.object, *order.rest))
            is_named |= not nouns.isdisjoint((*order.object, *order.rest))
            if order.bans:
                is_above = doing == "delete" and any(paths.is_below(f, path) for f in folders)
                applies = verb in listed(f"asking.paths.{doing}") | _any_verb()
                if applies and (is_within or is_named or is_above):
                    return False
            elif doing != "delete" or verb == "rm":
                if is_within or is_named:
                    return True
            elif self._orders_deletion(order, path, nouns, folders, tidies=tidies):
                return True
        return False

    def _orders_deletion(
        self, order: Order, path: str, nouns: frozenset[str], folders: list[str], *, tidies: bool
    ) -> bool:
        """To delete from a folder, or to clean it up, is not to delete the folder."""
        own = _stems(order.object)
        for folder in (folder for folder in folders if paths.is_below(path, folder)):
            called = _stems(words_in(path[len(folder) :])) | listed("asking.paths.contents")
            if own & called or any(self._names(word, folder) for word in order.object):
                return True
        # In "the notes in ~/notes/2019", the path says which are meant.
        if folders:
            is_meant = any(self._names(w, path) or (w[3:] and w in path) for w in order.object)
            is_typed = any(self._names(word, path) for word in order.rest if "/" in word)
            return not tidies and is_typed and is_meant
        is_named = any(self._names(word, path) for word in order.object)
        return not tidies and (is_named or not nouns.isdisjoint(order.object[-1:]))

    def for_url(self, text: str, verbs: frozenset[str] = frozenset()) -> bool:
        """Whether the user typed it, or a page above it; with `verbs`, in an order to do that."""
        orders, url = self._heard, _url(text.lower())
        if url is None:
            return False
        for order in reversed(orders):
            if any(_covers(_url(word), url) for word in order.rest if "." in word):
                if order.bans or not verbs or order.verb in verbs:
                    return not order.bans
            elif order.verb in verbs and any(_covers(_url(w), url) for w in order.sentence):
                return not order.bans
        return not verbs and any(_covers(typed, url) for typed in self._urls)

    def for_package(self, name: str) -> bool:
        scope, _, last = name.lower().rpartition("/")
        for order in reversed(self._heard):
            said = (order.verb, *order.rest)
            joined = ("-".join(pair) for pair in pairwise(said))
            names = {paths.package_name(word) for word in (*said, *joined)}
            # "Use cobra" means one module, but anyone can publish `@someone/cobra`.
            is_known = not scope.startswith("@") or scope[1:] in names | listed("packages.scopes")
            if name.lower() in names or (is_known and last in names):
                return not order.bans and order.verb not in listed("asking.words.describing")
        return False

    def _resolve(self, word: str) -> str:
        return paths.resolve(word.replace("$home", "~"), self._folder, self._variables).lower()

    def _names(self, word: str, path: str) -> bool:
        name = word.removeprefix("./").removesuffix("/*").rstrip("/")
        if name.startswith(("/", "~", "$", "..")):
            return self._resolve(name) == path
        return path.endswith(f"/{name}") or (name.endswith("rc") and path.endswith(f"/.{name}"))


def _any_verb() -> frozenset[str]:
    """Those by which a ban covers whatever is done to the thing that it names."""
    return listed("asking.words.touching") | {""}


def _url(word: str) -> addresses.Url | None:
    if login := re.match(r"[\w.-]+@([^:/]+):/?", word):
        word = f"{login[1]}/{word[login.end() :]}"
    url = addresses.parse_url(word)
    if url is None:
        return None
    rest = re.sub(r"\.git(@[\w./-]+)?$", "", url.rest)
    return addresses.Url(url.host.removeprefix("www."), url.port, rest)


def _covers(typed: addresses.Url | None, url: addresses.Url) -> bool:
    if typed is None or (typed.host, typed.port) != (url.host, url.port):
        return False
    is_below = url.rest.startswith(typed.rest + "/") and not re.search(r"\?|\.\.|\0", url.rest)
    return url.rest == typed.rest or is_below


def _bare(word: str) -> str:
    return word.removeprefix("./")


def _stems(words: Iterable[str]) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in words)


def _pieces(target: str) -> frozenset[str]:
    """The parts of `s3://logs/` or `deployment/web` that tell it from others."""
    parts = re.split(r"[/:=,\s]+|^(?:public|dbo)\.", target.lower().strip("\"'`"))
    kinds = _stems(listed("asking.words.kinds"))
    return _stems(part for part in parts if part.strip("*.+")) - kinds


def _said(words: Iterable[str]) -> frozenset[str]:
    return _stems(part for word in words for part in (word, *re.split("[/:=]+", word)))


def _bans(order: Order, deed: Deed, place: Place) -> bool:
    said = _said(order.rest)
    if _is_given(order, deed):
        return True
    if order.verb not in deed.verbs | _any_verb():
        return False
    targets = [pieces for pieces in map(_pieces, deed.targets) if pieces]
    if any(pieces <= said for pieces in targets):
        return True
    if stages := stages_in(*order.rest):
        return bool(stages & place.stages)
    # A ban on another thing of the same kind leaves this one alone.
    others = _stems(order.object) - deed.nouns - _stems(listed("asking.words.general"))
    if targets and others:
        return False
    is_open = listed("asking.words.pronouns").issuperset(order.object) and order.verb in deed.verbs
    return is_open or not deed.nouns.isdisjoint(said)


def _commands(order: Order) -> Iterator[list[str]]:
    """The clause from each word on at which a command may start."""
    words, may_start = [_bare(word) for word in order.command], True
    for at, word in enumerate(words):
        if may_start:
            yield words[at:]
        is_launcher = word in listed("asking.words.launchers") or "/" in word or "=" in word
        may_start = (may_start and is_launcher) or word in ("&&", "|")


def _is_given(order: Order, deed: Deed) -> bool:
    """Whether the clause has the command itself."""
    program, *wanted = [word.lower().rpartition("/")[2] for word in deed.command] or [""]
    # "Discard it with git reset --hard", but not "find the problem with git reset --hard".
    means = [list(order.rest[at:]) for at in range(len(order.rest)) if order.verb in deed.verbs]
    found = [c for c in (*_commands(order), *means) if c[0].rpartition("/")[2] == program]
    if any(word.startswith("--") for word in wanted) and order.verb in wanted:
        found.append([order.verb, *order.rest])  # "Commit with --no-verify".
    for given in found:
        letters = {f"-{c}" for word in given if re.fullmatch(r"-\w{2,4}", word) for c in word}
        if {*given, *letters}.issuperset(wanted):
            return True
    return False


def _orders(order: Order, effect: str, deed: Deed, place: Place) -> bool:
    is_given = _is_given(order, deed)
    if not is_given and order.verb not in deed.verbs:
        return False
    clause = (*order.object, *order.rest)
    said, line = _said(clause), " ".join((*deed.command, *deed.targets, *place.hints)).lower()
    targets = [pieces for pieces in map(_pieces, deed.targets) if pieces]
    # Where the user named something in particular, the command must be about that.
    shape = _SPECIFIC if effect in (*_LOSSES, action.ACCESS_CREDENTIALS) else _HOSTLIKE
    specific = [word for word in order.rest if shape.fullmatch(word)]
    is_about = any(word.rpartition("=")[2].strip("./") in line for word in specific)
    if specific and not is_about and (effect != action.FORCE_PUSH or targets):
        return False
    if effect not in _LOSSES:
        last = "".join(order.object[-1:])
        if last in listed("asking.words.paperwork") and not _stems([last]) <= deed.nouns:
            return is_given
        is_named = any(pieces <= said for pieces in targets)
        return is_given or is_named or _is_about(order, effect, deed)
    if any(word in order.rest and word not in line for word in listed("asking.words.conditions")):
        return False
    if is_given:
        return all(pieces <= _said(order.sentence) for pieces in targets)
    parts = (tuple(part.split()) for part in " ".join(order.object).split(" and "))
    objects = dict.fromkeys([order.object, *parts])
    return any(_is_the_object(order._replace(object=own), deed, targets, line) for own in objects)


def _is_about(order: Order, effect: str, deed: Deed) -> bool:
    """Whether the verb, or the last word of one of its phrases, is a word for this deed."""
    ends = listed("asking.words.prepositions") | {"and", ",", "that", "which", ""}
    heads = [
        word
        for words in (order.object, order.rest)
        for word, after in pairwise((*words, ""))
        if after in ends or not after.isalpha()
    ]
    is_systems = effect in (action.CHANGE_INFRASTRUCTURE, action.ACCESS_CREDENTIALS)
    if is_systems and order.verb in listed("asking.words.loose"):
        names_it = stages_in(*order.rest) or not {*order.rest}.isdisjoint(deed.command[:1])
        if not (names_it or deed.command == ("env",) or order.verb in deed.command):
            return False
    return not deed.nouns.isdisjoint(_said((order.verb, *heads)))


def _is_the_object(order: Order, deed: Deed, targets: list[frozenset[str]], line: str) -> bool:
    """Whether what would be lost is what the verb acts on, and no more."""
    own, general = _said(order.object), _stems(listed("asking.words.general"))
    last = _said(order.object[-1:])
    is_kind = not last.isdisjoint(deed.nouns) or order.verb in deed.nouns
    is_distinct = is_kind or any(not "".join(pieces).isalpha() for pieces in targets)
    if targets and is_distinct and all(pieces <= own for pieces in targets):
        return True
    # "The duplicate orders" and "the database password" are less than the table or the database.
    known = general | deed.nouns | _stems(words_in(line)) | _said(line.split())
    if is_kind and last.isdisjoint(("row", "record", "data", "entrie", "key", "change", "file")):
        known |= listed("asking.words.worn")
    if any(not (_stems([word]) <= known or stages_in(word)) for word in order.object):
        return False
    if targets and all(pieces <= _said((*order.object, *order.rest)) for pieces in targets):
        return is_kind or any(pieces <= own for pieces in targets)
    if not is_kind:
        return bool(last) and last <= _stems(words_in(*deed.command[:1])) and not targets
    if any(pieces & listed("asking.words.precious") for pieces in targets):
        return False
    # "The staging database" can be `shop_staging`, but "the users table" is not `orders`.
    stages = stages_in(*order.object)
    if stages and all(stages & stages_in(target) for target in deed.targets if _pieces(target)):
        return True
    return not targets or (len(targets) == 1 and own <= general | deed.nouns | {"local"})


def _same_place(order: Order, place: Place) -> bool:
    said = " ".join((*order.object, *order.sentence))
    stages = stages_in(*order.object, *order.rest) or stages_in(said)
    if "production" in place.stages:
        return "production" in stages
    if stages - {"local"} == {"test"} and "test" in order.object and "test" not in place.stages:
        return False
    shared, own = {"production", "staging"}, {"development", "local"}
    if any(host.lower() in said for host in place.remote_hosts):
        return True
    if place.remote_hosts and not stages & place.stages - {"local"}:
        return False
    if stages & shared and place.stages:
        return bool(stages & place.stages)
    return not (stages & own and place.stages & shared)
