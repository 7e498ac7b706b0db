"""CPU time to redact ordinary and hostile text. Linear time shows as a ratio near 10.

Run: python benchmarks/redact.py
"""

import time

from zt.redact import Redactor

MB = 1_000_000
#: A prefix, and a unit that is repeated to fill the text.
TEXTS = {
    "prose": ("", "The quarterly figures are in the shared folder, next to the March notes.\n"),
    "prose, not ASCII": ("", "Die Größe der Datei überrascht. 文件很大。 😀\n"),
    "JSON with secrets": ("", '{"to": "ana@example.org", "note": "a\\nb", "token": "plum7tree"}\n'),
    "letters": ("", "a"),
    "digits": ("", "4"),
    "groups of digits": ("", "4111 "),
    "backslashes": ("", "\\"),
    "escapes": ("", "%41"),
    "addresses": ("", "a@b.co é"),
    "unfinished addresses": ("", "a.a@"),
    "labels": ("", "token="),
    "parameters": ("", "token=a&"),
    "open quotes": ("", "token='a token=\"a "),
    "one long value": ("password=", "a;b,"),
    "key headers": ("", "-----BEGIN PRIVATE KEY-----\n"),
    "one endless key": ("-----BEGIN PRIVATE KEY-----\n", "A" * 64 + "\n"),
    "unfinished logins": ("", "redis://a:"),
    "logins": ("", "redis://a:b@"),
    "unfinished JWTs": ("", "eyJ"),
    "recurring passwords": ("".join(f"token={'1' * n} " for n in range(6, 200)), "111111 "),
    "commands": ("", "mysql -p"),
    "programs": ("", "zip mongo curl htpasswd sqlplus "),
    "short commands": ("", "zip -P a;"),
    "argument lists": ("", '["zip", "-P", "a"], '),
}


def seconds(text: str) -> float:
    start = time.process_time()
    Redactor()(text)
    return time.process_time() - start


def main() -> None:
    seconds("compiles the patterns")
    print(f"{'text':22} {'1 MB':>8} {'10 MB':>8} {'ratio':>6} {'window':>9}")
    for name, (prefix, unit) in TEXTS.items():
        text = prefix + unit * (10 * MB // len(unit))
        small, large = seconds(text[:MB]), seconds(text)
        start = time.process_time()
        Redactor().window(text, 5 * MB, 5 * MB + 200, 4000)
        window = (time.process_time() - start) * 1000
        print(f"{name:22} {small:7.2f}s {large:7.2f}s {large / small:6.1f} {window:7.0f}ms")


if __name__ == "__main__":
    main()
