"""Passwords on command lines, in a string or in a list of arguments.

`-p` is a password to one program and a port to the next, so each program's options are listed.
"""

import re
from collections.abc import Iterator
from functools import cache

from zt.redact.shapes import Span, compiled, secret_at

#: Programs, and what comes just before their password. A space stands for whatever parts two
#: arguments, `~` for an option's value being attached or not, and `@` for any one argument.
_PROGRAMS = {
    "redis-cli redis-benchmark valkey-cli keydb-cli": "-a |(?i:auth) (?:@ (?=@$))?",
    "redis-server valkey-server": "--(?:requirepass|masterauth) ",
    "sqlcmd osql bcp tsql sqsh isql mssql-cli bsqldb freebcp ipmitool": "-P~",
    "mysql mysqldump mysqlimport mysqlshow mysqlcheck mysqlpump mysqlsh mysqlbinlog mysqlslap "
    "mycli mariadb mariadb-dump mydumper myloader xtrabackup": "-[vNBs]{0,3}p~",
    "mysqladmin mariadb-admin": "-p~|password ",
    "mongo mongosh mongodump mongorestore mongoexport mongoimport mongostat mongotop mongofiles "
    "cqlsh cypher-shell influx beeline rabbitmqadmin couchbase-cli cbq cbimport cbexport "
    "sshpass useradd usermod ncftp ncftpget ncftpput rdesktop twine": "-p(?!assword|ort)~",
    "vsql nodetool plink pscp psftp putty nzsql": "-(?:w|pw) ",
    "hdbsql psexec": "-p ",
    "sqlplus sqlcl rman sqlldr expdp impdp": r"(?:userid=)?\w{1,64}+/(?![\w/-]{1,256}+\.sql)",
    "rabbitmqctl": "(?:add_user|change_password|authenticate_user) @ ",
    "mosquitto_pub mosquitto_sub mosquitto_rr": "-P ",
    "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldapcompare": "-[a-zA-Z]{0,4}?w~",
    "ldappasswd slappasswd": "-[was] ",
    "zip unzip zipcloak": "-[a-z0-9]{0,4}P~",
    "7z 7za 7zr 7zz rar unrar unar": "-h?p~",
    "openssl": "-[kK] |passwd (?:-[0-9a-z]+ ){0,4}(?!-)",
    "keytool jarsigner": "-(?:src|dest)?(?:store|key)pass |-new ",
    "security": "-[pwP] ",
    "htpasswd": "-\\w{0,4}(?:nb|bn)\\w{0,4} @ |-\\w{0,4}b\\w{0,4} (?:-@ ){0,4}@ @ ",
    "smbclient rpcclient smbget": r"(?:-U|--user)~[^\s%]{1,256}+%",
    "lftp": r"-u~[^\s,]{1,256}+,",
    "xfreerdp wfreerdp": "/p:",
    "curl": r"(?:-[a-zA-Z]{0,4}?[uU]|--(?:proxy-)?user)~[^\s:]{0,256}+:(?!//)",
    "vault bao": r"login (?!-|\w{1,64}+=)",
    "snmpget snmpwalk snmpset": "-[cAX] ",
    # These have other uses for `-p`, and take a password only to sign in.
    "docker podman buildah skopeo nerdctl crane oras helm az cf oc ibmcloud argocd fly "
    "cosign regctl finch tanzu m365": "-p~",
}
_ONLY_TO_SIGN_IN = next(reversed(_PROGRAMS))
_GROUP_OF = {name.encode(): group for group in _PROGRAMS for name in group.split()}
_NAMES = "|".join(sorted((name.decode() for name in _GROUP_OF), key=len, reverse=True))
_PROGRAM = rf"""(?i)(?:^|[\s"'`/\\\x80(;|&=])({_NAMES})(?:\.exe)?[\s"'\\]"""

_GAP = r"""(?:(?:\\?["'])?\s*+,\s*+(?=\\?["'])|["']?[ \t]++(?:[\\\x80]?\r?\n\s*+)?)"""
#: A command that was given as a string ends with its line, at a shell operator, or with the string
#: that holds it. Its own quotes open after a space or an option.
_STRING = re.compile(
    rb"""(?:(?!\ (?:ssh|scp|sftp|rsync|mkdir)\ )(?:
        (?:[\ =]|\ -[a-zA-Z]{1,4}+)\\?(?:"[^"\n]{0,2000}+"|'[^'\n]{0,2000}+')
        | [\\\x80]\r?\n | \\\\(?:\\n)? | \n(?=[\ \t]*+-)
        | (?!\\n|["']\s{0,80}+[,}\]])[^;|&\n]
    ))*+""",
    re.VERBOSE,
)
#: One that was given as a list ends with the list, or with the object that names the program.
_LIST = re.compile(
    rb"""(?:(?!["'](?:ssh|scp|sftp|rsync|mkdir)\\?["'])
        (?:"[^"\n]{0,2000}+"|'[^'\n]{0,2000}+'|[^\]{}"'\n]|\n(?=\s{0,80}+["'\]]))
    )*+""",
    re.VERBOSE,
)
_LIST_GOES_ON = re.compile(rb"""\\?["'](?=\s*[,}])""")
_LIST_BEFORE = re.compile(rb"""arg\w*+["']:\s*+\[[^\[\]{}]*+\][^\[\]{}]*:\s*["'][^"']*+\Z""")
#: `ssh mongo -p 22` and `docker run --name mysql -p 3306:3306` run neither.
_ONLY_A_NAME = re.compile(rb"""(?:--name|\bssh|\bmkdir|\blogs)[\s=,"'\\]+\Z""")
_NO_PASSWORD = re.compile(rb"--?[a-zA-Z][a-z-]*|[<>].*|[0-9.:]+:[0-9]+")
_PIPED = re.compile(
    rb"""\b(?:echo|printf)\ (?:-n\ |'%s'\ )?\\?["']?([^\s"'|\\$]{1,256}+)\\?["']?\ ?\|
    [^|;&\n]{0,300}?--(?:[a-z]{1,12}-stdin|stdin|with-token)\b""",
    re.VERBOSE,
)
_SIGNS_IN = re.compile(rb"""[\s"']login[\s"'\\]""")


class CommandPasswords:
    kind = "CREDENTIAL"

    def find(self, data: bytes) -> Iterator[Span]:
        if b"stdin" in data or b"with-token" in data:
            yield from (found.span(1) for found in _PIPED.finditer(data))
        programs, position = compiled(_PROGRAM), 0
        # No stretch is searched twice for the same options, which keeps the cost linear.
        searched: dict[str, int] = {}
        while match := programs.search(data, position):
            start, position = match.span(1)
            group = _GROUP_OF[match[1].lower()]
            if start < searched.get(group, 0) or _ONLY_A_NAME.search(data, start - 16, start):
                continue
            begin, searched[group] = _arguments(data, start, match.end() - 1)
            yield from _passwords(data, group, begin, searched[group])


def _arguments(data: bytes, name_start: int, name_end: int) -> Span:
    if quote := _LIST_GOES_ON.match(data, name_end):
        # In an object with sorted keys, "args" comes before "command".
        if before := _LIST_BEFORE.search(data, max(name_start - 1_000, 0), name_start):
            begin = data.index(b"[", before.start())
            return begin, _end(_LIST, data, begin)
        return name_end, _end(_LIST, data, quote.end())
    return name_end, _end(_STRING, data, name_end)


def _end(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    match = pattern.match(data, start)
    return match.end() if match else start


def _passwords(data: bytes, group: str, start: int, end: int) -> Iterator[Span]:
    if group is _ONLY_TO_SIGN_IN:
        if not (login := _SIGNS_IN.search(data, start, end)):
            return
        start = login.end() - 1
    for label in _label(group).finditer(data, start, end):
        span = secret_at(data, label.end()) if label.end() < end else None
        if span and not _NO_PASSWORD.fullmatch(data, *span):
            yield span


@cache
def _label(group: str) -> re.Pattern[bytes]:
    pattern = _PROGRAMS[group].replace("@", r"""["']?[^\s"']{1,256}+""").replace("~", "(?: |=)?+")
    return re.compile(rf"""(?<=[\s"'])(?:{pattern.replace(" ", _GAP)})""".encode())
