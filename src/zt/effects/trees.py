"""tree-sitter, kept from taking quadratic time to recover from errors in hostile code."""

from collections.abc import Iterator
from itertools import count
from time import thread_time

from tree_sitter import Language, Node, Parser

from zt.effects.footprint import Footprint, PastLimit

#: Processor time for all the parsing of one call. Sound code of the largest size takes far less.
MAX_SECONDS = 1.0

#: Nothing this short is slow.
_SHORT = 1024
#: Recovery at the end of a very long pipeline cannot be interrupted, so the parser must not get
#: there. It reports progress once in a hundred steps.
_MANY_PIPES, _REPORTS = 1500, 300


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def walk(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children)


def parse_tree(language: Language, source: bytes, footprint: Footprint) -> Node:
    started, reports = thread_time(), count()
    left = MAX_SECONDS - footprint.parsing_seconds

    def gives_up(_offset: int, _has_error: bool) -> bool:
        return thread_time() - started > left / 2 or (piped and next(reports) > _REPORTS)

    piped = source.count(b"|") > _MANY_PIPES
    try:
        if len(source) > _SHORT:
            # Only a parse from a callback can be stopped, but its tree is slow to take text from.
            Parser(language).parse(lambda at, _: source[at : at + 4096], progress_callback=gives_up)
    except ValueError:
        left = 0
    if left <= 0:
        raise PastLimit("too tangled to parse quickly")
    root = Parser(language).parse(source).root_node
    footprint.parsing_seconds += thread_time() - started
    return root
