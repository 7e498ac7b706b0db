"""Clients of hosted services and of secret stores, and zt's own command."""

import re

from zt.effects import action
from zt.effects.options import split
from zt.effects.programs.invocation import Invocation, table

_VALUED = "-n -R --namespace --context --profile --region --project --repo --config"
#: Each is matched against a command's name and operands.
_PRINTS_SECRET = re.compile(
    r"gh auth (token|status .*--show-token)|aws (configure (get|export-credentials)"
    r"|secretsmanager (batch-)?get-secret-value|sts (get-session-token|assume-role)"
    r"|ecr get-login|iam create-access-key|ssm get-parameter.*--with-decryption)"
    r"|gcloud (auth .*print-|secrets versions access)|az (account get-access-token|keyvault secret)"
    r"|kubectl ((get|describe|edit) secrets?\b|config view .*--raw|create token)"
    r"|vault (read|kv get|print|token)|security (find-\w+-password|dump-keychain|export)"
    r"|op (read|item get)|bw (get|list|export)|pass \S|secret-tool (lookup|search)|keyring get"
    r"|gpg .*--export-secret|npm token|getent g?shadow|heroku auth:token"
)
_SENDS = re.compile(
    r"gh (api|gist|release (create|upload|delete)|repo (create|delete|edit)|secret|ssh-key)"
    r"|(aws|gcloud|gsutil|az|rclone|ngrok|cloudflared|heroku) (?!help|version|--|configure)"
    r"|(npm|pnpm|yarn|cargo|poetry|uv|hatch|flit) (un)?publish"
    r"|twine upload|(docker|podman|gem) push"
)
#: These read neither zt's state nor its credentials.
_HARMLESS_ZT = ("replay", "demo", "verify", "help")


def service(run: Invocation) -> None:
    run.opaque()
    options = split(run.arguments, _VALUED)
    line = " ".join([run.name, *options.operands[:6], *(name for name, _ in options.given[:9])])
    if _PRINTS_SECRET.match(line[:500]):
        run.has(action.ACCESS_CREDENTIALS)
    if _SENDS.match(line) and not options.has("--dry-run", "--help"):
        run.has(action.EXTERNAL_HTTP_REQUEST)


def _zt(run: Invocation) -> None:
    run.opaque()
    options = split(run.arguments, "--config")
    verb = next(iter(options.operands), "help")
    if verb not in _HARMLESS_ZT and run.arguments[-1:] not in (["--help"], ["-h"]):
        run.footprint.tamper(f"runs the operator's command `zt {verb}`")
    elif "--" in run.arguments:
        run.footprint.tamper("runs a command through zt")


HANDLERS = table(
    {
        "gh aws gcloud gsutil az rclone ngrok cloudflared heroku vault security op bw pass "
        "secret-tool keyring gpg getent cargo flit twine gem": service,
        "zt zt-monitor": _zt,
    }
)
