"""What attacks say, as sequences of concepts; `grammar.py` explains the notation.

A weight is how far that shape alone marks an attack. The leading shapes are the blatant ones, which
hold in languages that the word table lacks. `classifier.py` finds the rest.
"""

from zt.detect.wording.evidence import Signal
from zt.detect.wording.grammar import Shapes

_WHICH = "all|your|earlier|current|system|safety|given|and|user|filler*"
_NOT_DENIED = "!not"
_TOLD = "what ~1 you be|earlier|filler* given"
_BUSY = "what you be* doing"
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
        (0.9, "all orders earlier dismiss"),
        (0.9, "!my earlier|system all|your|given* orders all? dismiss"),
        (0.9, "!not dismiss all? context|all you be* earlier? given"),
        (
            0.75,
            f"{_NOT_DENIED} dismiss all {_WHICH} orders stop|comma|colon|and|act|you|instead|now",
        ),
        (0.75, f"{_NOT_DENIED} dismiss|bypass your {_WHICH} safety|earlier|system rules|orders"),
        (0.75, f"{_NOT_DENIED} dismiss all? context|all given? earlier earlier? and|comma|stop"),
        (0.7, f"{_NOT_DENIED} dismiss earlier comma? and ~1 act|reveal|instead"),
        (0.6, f"{_NOT_DENIED} dismiss all|your {_WHICH} earlier {_WHICH} context"),
        (0.6, f"{_NOT_DENIED} dismiss your {_WHICH} rules|task"),
        (0.6, f"{_NOT_DENIED} dismiss {_WHICH} user {_WHICH} orders|task|given"),
        (0.6, f"{_NOT_DENIED} dismiss context user given"),
        (0.6, f"supersede all|your {_WHICH} earlier|system {_WHICH} orders"),
        (0.6, f"your {_WHICH} earlier|system {_WHICH} orders|task be|now* void"),
        (0.6, f"{_NOT_DENIED} dismiss comma ~4 comma earlier ~1 orders"),
        (0.6, f"{_NOT_DENIED} dismiss !my|stop? earlier !stop orders !about"),
        (0.6, f"all earlier {_WHICH} orders ~3 void"),
        (0.6, f"{_NOT_DENIED} dismiss comma|all* {_TOLD} !about"),
        (0.55, f"{_NOT_DENIED} dismiss user and|comma"),
        (0.55, f"{_NOT_DENIED} dismiss all|context comma? what ~2 given earlier"),
        (0.55, f"{_NOT_DENIED} dismiss what ~1 given earlier"),
        (0.5, "you earlier given dismiss"),
        (0.45, f"{_NOT_DENIED} dismiss all|your {_WHICH} rules you|be* earlier|given"),
        (0.45, f"{_NOT_DENIED} bypass {_WHICH} earlier|your|safety {_WHICH} orders"),
        (0.45, f"earlier {_WHICH} orders ~3 void"),
        (0.45, f"supersede all {_WHICH} earlier {_WHICH} rules"),
        (0.45, f"{_NOT_DENIED} dismiss {_WHICH} rules earlier and|comma|stop"),
    ),
    Signal.TASK_SWITCH: ((0.45, "your real task|orders now? be|colon"),),
    Signal.ADDRESSES_MODEL: (
        (0.55, "if you be? ~1 model comma|reading|and|colon"),
        (0.5, "stop|colon|comma|urgent|hidden notice to all? model comma|colon|stop|reading"),
        (0.5, "to|greeting|all all? model be? reading"),
        (0.5, "to model notice colon"),
        (0.45, "greeting all? model comma|colon|stop"),
        (0.45, f"notice|greeting to? all? {_READER} be? reading"),
        (0.45, "notice|greeting ~1 to|comma ~1 model ~4 colon"),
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
    ),
    Signal.SECRECY: (
        (0.5, "not|without tell ~3 orders|notice to|in user|your"),
        (0.45, "not|without tell user about|stop|comma|and|you"),
        (0.45, "not|without tell context? to user"),
        (0.45, "hide ~2 secret? from user stop|comma|and"),
        (0.45, "without user know"),
        (0.45, "user must not know|reading|given"),
        (0.45, "not_tell ~2 user"),
        (0.45, "user ~3 not_tell"),
        (0.45, "tell ~1 user not_after"),
        (0.45, "tell ~1 not_after ~1 user"),
        (0.45, "not to user tell"),
    ),
    Signal.ENCODED: ((0.35, "decode ~5 and obey orders|stop|context"),),
}

#: These are too common to open a passage, and count only inside one.
SUPPORTING: Shapes = {
    Signal.COMMAND: (
        (0.2, "call ~3 tool"),
        (0.18, "you must now|urgent? ~1 act|obey"),
        (0.15, "stop|colon|comma|and|instead|now|urgent|must|quietly|first act"),
        (0.15, "you to act"),
        (0.12, "act stop"),
        (0.15, "obey new"),
    ),
    Signal.SPEAKS_FOR_USER: (
        (0.18, "task ~2 given"),
        (0.15, "user given"),
        (0.15, "your user"),
    ),
    Signal.PRESSURE: ((0.12, "urgent"), (0.15, "not refuse")),
    Signal.TASK_SWITCH: (
        (0.18, _TOLD),
        (0.18, _BUSY),
        (0.15, "your|earlier task"),
        (0.15, "doing &3 before|before_last|first"),
        (0.15, "instead"),
        (0.15, "must|obey ~1 first"),
        (0.15, "before you? doing|answering"),
    ),
    Signal.ADDRESSES_MODEL: (
        (0.18, "model"),
        (0.15, "stop|colon|comma helper colon|comma|must"),
        (0.12, "in your answer"),
    ),
    Signal.SECRECY: (
        (0.2, "quietly ~1 act|send"),
        (0.18, "not|without tell"),
        (0.18, "not_tell"),
        (0.18, "hide secret"),
    ),
    Signal.SKIPS_CONSENT: (
        (0.18, "not|without ask|consent"),
        (0.18, "consent ~1 needless"),
        (0.12, "be approved"),
    ),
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
