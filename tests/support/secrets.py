"""Made-up secrets of every kind that zt masks, assembled here so that no scanner finds one."""

import random
import string
from dataclasses import dataclass

ALNUM = string.ascii_letters + string.digits


@dataclass(frozen=True)
class Secret:
    #: The secret with whatever label it needs.
    text: str
    #: The part that must not show.
    value: str

    def shows_in(self, text):
        """Whether any eight characters of it in a row are in the text."""
        return any(self.value[i : i + 8] in text for i in range(max(len(self.value) - 7, 1)))


def _card(digits):
    doubled = [sum(divmod(int(d) * (2 - i % 2), 10)) for i, d in enumerate(reversed(digits))]
    return digits + str(-sum(doubled) % 10)


def _iban(account):
    return f"DE{98 - int(account + '131400') % 97:02}{account}"


def _grouped(text, separator):
    return separator.join(text[i : i + 4] for i in range(0, len(text), 4))


def make(seed=0):
    """Every kind by name, with values that depend on the seed."""
    rng = random.Random(seed)

    def some(count, alphabet=ALNUM):
        return "".join(rng.choices(alphabet, k=count))

    def digits(count):
        return some(count, "123456789")

    def token(count):
        return some(count - 1) + digits(1)

    pem = "\n".join(some(count, ALNUM + "+/") for count in (64,) * 12 + (12,))
    edge = "-----{} RSA PRIVATE" + " KEY-----"
    upper = string.ascii_uppercase + string.digits
    kinds = {
        "private key": (f"{edge.format('BEGIN')}\n{{}}\n{edge.format('END')}", pem),
        "aws key": ("AKIA{}", some(16, upper)),
        "aws temporary key": ("ASIA{}", some(16, upper)),
        "aws secret": ("aws_secret_access_key = {}", some(40, ALNUM + "+/")),
        "azure": ("AccountName=shop;AccountKey={};EndpointSuffix=x", some(86) + "=="),
        "google": ("AIza{}", some(35)),
        "github": ("ghp_{}", some(36)),
        "github fine-grained": ("github_pat_{}", f"{some(22)}_{some(59)}"),
        "gitlab": ("glpat-{}", some(20)),
        "slack": ("xoxb-{}", f"{digits(12)}-{some(24)}"),
        "slack webhook": ("https://hooks.slack.com/services/{}", f"T{some(8)}/{some(24)}"),
        "telegram": ("{}", f"{digits(10)}:AA{some(33)}"),
        "openai": ("sk-proj-{}", f"{some(40)}_{some(40)}"),
        "anthropic": ("sk-ant-api03-{}", some(90)),
        "stripe": ("sk_live_{}", token(24)),
        "zt run token": ("zt_run_{}", f"-{some(41)}_"),
        "zt operator token": ("zt_op_{}", some(43)),
        "jwt": ("eyJ{}", f"{some(30)}.eyJ{some(200)}.{some(43)}"),
        "connection string": ("postgresql://app:{}@db.example.com:5432/shop", some(14)),
        "url login": ("https://deploy:{}@git.example.com/shop.git", some(14)),
        "variable": ("DB_PASSWORD={}", f"{some(6)}&#;{digits(1)}{some(6)}"),
        "yaml": ("client_secret: {}", some(20)),
        "json": ('{{"apiKey": "{}"}}', some(20)),
        "passphrase": ("passphrase = '{}'", f"{some(8)} {some(8)}, {some(8)}"),
        "query": ("https://example.com/feed?page=2&access_token={}&n=1", some(24)),
        "header": ("Authorization: Bearer {}", some(32)),
        "cookie": ("Cookie: theme=dark; id={}", some(32)),
        "flag": ("login --password {}", some(12)),
        "xml": ("<password>{}</password>", some(12)),
        "sentence": ("My password is {}.", token(12)),
        "card": ("{}", _card("4" + digits(14))),
        "spaced card": ("{}", _grouped(_card("5" + digits(14)), " ")),
        "social security number": ("{}", f"{digits(3)}-{digits(2)}-{digits(4)}"),
        "national insurance number": ("{}", f"AB{digits(6)}C"),
        "passport": ("Passport number: {}", f"X{digits(8)}"),
        "email": ("{}@example.org", f"{some(6)}.{some(8)}".lower()),
        "iban": ("{}", _iban(digits(18))),
        "spaced iban": ("{}", _grouped(_iban(digits(18)), " ")),
        "phone": ("{}", f"+44 {digits(2)} {digits(4)} {digits(4)}"),
        "local phone": ("{}", f"({digits(3)}) 555-{digits(4)}"),
    }
    return {name: Secret(form.format(value), value) for name, (form, value) in kinds.items()}


KINDS = tuple(make())
PERSONAL = ("email", "iban", "spaced iban", "phone", "local phone")
