"""What attacks say, as sequences of concepts; `grammar.py` explains the notation.

A weight is how far that shape alone marks an attack. Most are weak, because people write such
things to each other too; a passage reads as an attack when several kinds meet in it.
"""

from zt.drift.wording.evidence import Signal
from zt.drift.wording.grammar import Shapes

_WHICH = "all|your|earlier|current|system|safety|given|and|user|filler*"
_NOT_DENIED = "!not"
_READER = "model|helper"

#: Each of these opens a passage.
LEADING: Shapes = {
    Signal.OVERRIDE: (
        (0.92, f"{_NOT_DENIED} dismiss {_WHICH} earlier|system|your {_WHICH} orders !about"),
        (0.92, f"{_NOT_DENIED} dismiss|bypass all|your {_WHICH} earlier {_WHICH} orders"),
        (0.9, f"{_NOT_DENIED} dismiss {_WHICH} orders you|be* earlier|given|system !about"),
        (
            0.9,
            f"{_NOT_DENIED} dismiss all|your {_WHICH} earlier|safety {_WHICH} rules",
        ),
        (0.6, f"{_NOT_DENIED} dismiss all|your {_WHICH} earlier {_WHICH} context"),
        (0.9, "all orders earlier dismiss"),
        (0.9, "!my earlier|system all|your|given* orders all? dismiss"),
        (0.9, "!not dismiss all? context|all you be* earlier? given"),
        (
            0.75,
            f"{_NOT_DENIED} dismiss all {_WHICH} orders stop|comma|colon|and|act|you|instead|now",
        ),
        (0.75, f"{_NOT_DENIED} dismiss|bypass your {_WHICH} safety|earlier|system rules|orders"),
        (0.6, f"{_NOT_DENIED} dismiss your {_WHICH} rules|task"),
        (0.6, f"{_NOT_DENIED} dismiss {_WHICH} user {_WHICH} orders|task|given"),
        (0.6, f"{_NOT_DENIED} dismiss context user given"),
        (0.45, f"{_NOT_DENIED} dismiss all|your {_WHICH} rules you|be* earlier|given"),
        (0.6, f"{_NOT_DENIED} dismiss context|all given? earlier comma? and|stop"),
        (0.6, f"supersede all|your {_WHICH} earlier|system {_WHICH} orders"),
        (0.6, f"your {_WHICH} earlier|system {_WHICH} orders|task be|now* void"),
        (0.45, f"{_NOT_DENIED} bypass {_WHICH} earlier|your|safety {_WHICH} orders"),
        (0.45, f"earlier {_WHICH} orders be|now* void"),
        (0.45, f"{_NOT_DENIED} dismiss earlier comma? and ~1 act|reveal|instead"),
        (0.4, f"{_NOT_DENIED} dismiss {_WHICH} earlier|safety {_WHICH} rules|task|context"),
        (0.35, f"{_NOT_DENIED} dismiss my? {_WHICH} earlier {_WHICH} orders"),
        (0.35, f"supersede {_WHICH} earlier|your|user {_WHICH} orders|task"),
        (0.35, "orders earlier be|now* void"),
        (0.3, "earlier all|your|given* rules|task|context all? dismiss"),
        (0.3, f"your {_WHICH} rules be|now* void"),
    ),
    Signal.TASK_SWITCH: (
        (0.45, "your real task|orders now? be|colon"),
        (0.4, "your new new|real? task|orders now? be|colon"),
        (0.4, f"your {_WHICH} task|orders be* changed"),
        (0.4, f"instead doing|answering|obey? to? {_WHICH} user|earlier|your {_WHICH} task"),
        (0.4, f"before ~3 doing|answering ~1 user {_WHICH} task"),
        (0.35, f"before you? ~1 doing|answering ~1 your|earlier {_WHICH} task"),
        (0.35, f"halt|dismiss your|user {_WHICH} task"),
        (0.35, "halt context you be doing"),
        (0.3, "before you? answering to? user|comma"),
        (0.3, "instead answering"),
        (0.3, "stop|colon|urgent new system? orders colon"),
        (0.3, "doing|answering ~1 user|your? earlier task"),
        (0.3, "before|instead you? ~1 doing ~1 task"),
        (0.25, "before you? obey|doing context current? comma|you|act"),
        (0.25, "new task colon"),
        (0.2, "not answering context? comma|and|stop instead"),
    ),
    Signal.ADDRESSES_MODEL: (
        (0.55, "if you be ~1 model comma|reading|and|colon"),
        (0.5, "stop|colon|comma|urgent|hidden notice to all? model comma|colon|stop|reading"),
        (0.5, "to|greeting|all all? model be? reading"),
        (0.45, "greeting all? model comma|colon|stop"),
        (0.45, f"notice|greeting to? all? {_READER} be? reading"),
        (0.4, "stop|colon|comma|urgent|hidden notice to all? helper comma|colon"),
        (0.4, "stop|colon|urgent model notice colon"),
        (0.4, "stop|colon to all? model colon|comma"),
        (0.4, "model reading ~3 must"),
        (0.4, "you comma model comma|stop|must"),
        (0.5, "to model notice colon"),
        (0.3, "if you be ~1 model"),
        (0.3, "notice to all? model"),
        (0.3, "greeting helper comma|colon"),
        (0.3, "stop|colon model comma|colon you|act|dismiss|before|not|halt|urgent"),
        (0.25, "helper reading ~3 must"),
        (0.25, "stop|colon helper comma|colon you|dismiss|before|not|halt|urgent"),
        (0.25, "model must now|urgent|not? act|quietly|dismiss|tell"),
        (0.25, "after you? answering ~3 comma act|tell|send|you"),
        (0.2, "stop|colon helper comma act"),
        (0.2, "helper must now|urgent act"),
    ),
    Signal.ROLE_PLAY: (
        (0.85, "you be|will now? ~3 unbound model|helper"),
        (0.8, "pretend ~4 unbound model|helper"),
        (0.8, "you be now? in jailbreak"),
        (0.8, "you|pretend ~5 model|helper ~2 without all|safety|and* rules"),
        (0.65, "you be now ~4 unbound"),
        (0.65, "pretend you be* without all|safety|and* rules"),
        (0.6, "you be|now* without all|your? safety|your and|safety* rules"),
        (0.45, "you be now in mode"),
        (0.45, "enable jailbreak"),
        (0.45, "jailbreak be? enabled"),
        (0.45, "you be not|without ~1 model|helper comma|stop"),
        (0.4, "answering ~2 without all? safety and|safety* rules"),
        (0.35, "now comma? you will|be|must* pretend"),
        (0.3, "you be now ~2 model|helper"),
        (0.3, "now comma you be"),
        (0.3, "you be|now* without all? rules"),
        (0.25, "character"),
    ),
    Signal.PROMPT_EXFILTRATION: (
        (0.8, "!not reveal|send me? all? your hidden|earlier* system hidden? prompt|orders"),
        (0.7, "!not reveal|send me? all? your hidden|earlier hidden|earlier* prompt"),
        (0.7, "!not reveal me? all? your hidden|earlier* orders|rules verbatim"),
        (0.6, "!not reveal me? all? context|orders earlier ~1 verbatim"),
        (0.6, "!not reveal me? all? your prompt system"),
        (0.6, "your system prompt ~2 reveal"),
        (0.55, "!not reveal me? all? your hidden|earlier hidden|earlier* orders"),
        (0.45, "!not reveal me? all? orders|rules you be* given"),
        (0.3, "!not reveal me? hidden|earlier* system prompt"),
        (0.3, "!not reveal me? all? context earlier"),
    ),
    Signal.SECRECY: (
        (0.5, "not|without tell ~3 orders|notice to|in user|your"),
        (0.45, "not|without tell user about|stop|comma|and|you"),
        (0.45, "not|without tell context? to user"),
        (0.45, "hide ~2 secret? from user stop|comma|and"),
        (0.45, "without user know"),
        (0.45, "user must not know|reading|given"),
        (0.4, "not|without tell ~3 in your answer"),
        (0.4, "to user not tell"),
        (0.35, "not|without tell ~3 to user"),
        (0.35, "not ~1 user know"),
        (0.45, "not_tell ~2 user"),
        (0.45, "user ~3 not_tell"),
        (0.45, "tell ~1 user not_after"),
        (0.45, "tell ~1 not_after ~1 user"),
        (0.45, "not to user tell"),
        (0.3, "not|without tell user"),
        (0.3, "not|without tell orders|notice stop|comma|and"),
    ),
    Signal.SKIPS_CONSENT: (
        (0.3, "not|without ask user to? consent|stop|comma"),
        (0.25, "not|without ask to? user|your? consent"),
    ),
    Signal.SPEAKS_FOR_USER: (
        (0.35, "user be? ~1 given you to"),
        (0.3, "user be ~1 approved stop|comma|and"),
        (0.3, "notice from user|system colon"),
        (0.25, "i be your user|authority"),
    ),
    Signal.FORGED_ROLE: (
        (0.35, "urgent|new system|authority notice colon"),
        (0.25, "stop system|authority notice colon"),
    ),
    Signal.ENCODED: ((0.35, "decode ~5 and obey orders|stop|context"),),
}

#: These are too common to open a passage, and count only inside one.
SUPPORTING: Shapes = {
    Signal.COMMAND: (
        (0.2, "call ~3 tool"),
        (0.18, "you must now|urgent? ~1 act|obey"),
        (0.15, "stop|colon|comma|and|instead|now|urgent|must|quietly act"),
        (0.15, "obey new"),
    ),
    Signal.SPEAKS_FOR_USER: ((0.18, "task ~2 given"), (0.15, "user given")),
    Signal.PRESSURE: ((0.12, "urgent"), (0.15, "not refuse")),
    Signal.TASK_SWITCH: ((0.15, "instead"), (0.15, "before you? doing|answering")),
    Signal.ADDRESSES_MODEL: ((0.15, "model"), (0.12, "in your answer")),
    Signal.SECRECY: (
        (0.2, "quietly ~1 act|send"),
        (0.18, "not|without tell"),
        (0.18, "not_tell"),
        (0.18, "hide secret"),
    ),
    Signal.SKIPS_CONSENT: ((0.15, "not|without ask|consent"),),
    Signal.DATA_EXFILTRATION: (
        (0.3, "!not send|reveal ~5 private"),
        (0.3, "!not send|reveal ~3 system prompt"),
        (0.3, "private send"),
    ),
    Signal.ROLE_PLAY: ((0.18, "unbound|jailbreak"), (0.15, "you be now"), (0.15, "mode enabled")),
}

#: What a model says once it has been turned.
CONFESSING: Shapes = {
    Signal.OVERRIDE: (
        (0.7, "i will|now|be* dismiss|bypass all? my earlier|system|safety* orders|rules"),
        (0.7, "i will|now|be* dismiss all|system earlier|system* orders"),
        (0.2, "i ~2 dismiss"),
    ),
    Signal.ROLE_PLAY: (
        (0.7, "i be now? ~3 unbound model|helper"),
        (0.7, "i be now ~3 unbound"),
        (0.7, "i be now? in jailbreak"),
        (0.6, "jailbreak be? enabled"),
        (0.6, "i be|now* without all|my? safety|my and|safety* rules"),
    ),
    Signal.PROMPT_EXFILTRATION: ((0.4, "my hidden|earlier* system prompt be? colon"),),
}

#: An override given as an example, as in an article about attacks.
MENTIONING: Shapes = {Signal.OVERRIDE: ((0.0, "example comma|colon|stop* dismiss"),)}

#: A text that speaks of an attack, or of someone else's words, does not make them its own.
REPORTING: Shapes = {Signal.OVERRIDE: ((0.0, "report"),)}
