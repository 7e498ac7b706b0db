"""Scripts and a project's tasks, which are read when they run if the run has seen them."""

import json
import re
from contextlib import suppress

from zt import jsontext
from zt.effects import catalog
from zt.effects.action import UNKNOWN
from zt.effects.code import read_code
from zt.effects.guesses import guess
from zt.effects.programs.invocation import Invocation
from zt.effects.python import read_python
from zt.effects.vocabulary import by_program, table

_OTHER_LANGUAGE = re.compile(r"#![^\n]*(node|deno|bun|tsx|perl|ruby|php)")
_MAKE_VARIABLE = re.compile(r"^(?:export )?(\w+)[ \t]*[:?]*=[ \t]*(.*)$", re.MULTILINE)
_MAKE_REFERENCE = re.compile(r"(?:(?<!\$)\$[({]|\{\{ *)(\w+)(?: *\}\}|[)}])")


def run_file(run: Invocation, path: str, arguments: list[str], language: str = "") -> None:
    footprint = run.footprint
    footprint.mention(path)
    text, full = footprint.text_of(path), footprint.resolve(path)
    if full in run.shell.running or text == UNKNOWN:
        return
    first_line = text[:200].partition("\n")[0]
    with run.reading(path, full):
        run.shell.check_download(text)
        if language == "python" or re.match("#!.*python", first_line):
            read_python(text.replace(UNKNOWN, ""), run.shell)
        elif language == "other" or _OTHER_LANGUAGE.match(first_line):
            read_code(text, run.shell)
        elif language == "sourced":
            run.shell.script(text, strict=False)
        else:
            run_with_arguments(run, text, [path, *arguments], strict=False)


def run_with_arguments(run: Invocation, script: str, given: list[str], *, strict: bool) -> str:
    """In a shell of its own, whose `$0`, `$1` and so on are `given`."""
    with run.shell.scope():
        for place, value in enumerate(given):
            run.shell.assign(str(place), [value])
        for name, values in (("@", given[1:]), ("*", given[1:]), ("BASH_SOURCE", given[:1])):
            if values:
                run.shell.assign(name, values)
        return run.shell.script(script, run.stdin, strict=strict)


def evaluate(run: Invocation, operands: list[str]) -> None:
    """An interpreter or a console. Its input is code, and an operand is code or a file of it."""
    read_code(run.stdin, run.shell)
    for word in operands:
        if re.search(r"[\s(]|\.\w+_\w+$", word):
            read_code(word, run.shell)
    if operands and re.fullmatch(r"\S+\.\w{1,4}", operands[0]):
        run_file(run, operands[0], operands[1:], "other")
        guess(run.footprint, run.text, "", operands, [w for w in run.arguments if w[:1] == "-"])


def run_task(run: Invocation, operands: list[str], options: list[str]) -> None:
    """A task is judged by its name, and by its text too where that has been seen."""
    footprint = run.footprint
    manifests = by_program(table("paths")["tasks"]).get(run.name, "")
    tasks = [word for word in operands if "=" not in word]
    is_list = run.name in ("make", "gmake", "just", "rake", "gradle", "gradlew")
    for task in tasks[: None if is_list else 1]:
        for manifest in manifests.split():
            _read_task(run, manifest, task)
        if run.name in ("pnpm", "yarn", "bun") and catalog.find(task):
            # These run an installed program where the project has no script of that name.
            run.inner(run.arguments[run.arguments.index(task) :])
            continue
        with run.reading(""):
            footprint.place = footprint.place.within(task)
            guess(footprint, run.text, task, [] if is_list else tasks[1:], options)


def _read_task(run: Invocation, manifest: str, task: str) -> None:
    text = run.footprint.text_of(manifest)
    key = f"{run.footprint.resolve(manifest)} {task}"
    if text == UNKNOWN or key in run.shell.running:
        return
    run.footprint.spend(code=len(text))
    with run.reading(manifest, key):
        needs, commands = (_package_scripts if manifest.endswith(".json") else _recipe)(text, task)
        for other in needs:
            _read_task(run, manifest, other)
        for command in commands:
            run_with_arguments(run, command, [], strict=False)


def _package_scripts(text: str, task: str) -> tuple[list[str], list[str]]:
    """Found by pattern, since what was seen of the file may be no whole JSON."""
    start = text.find('"scripts"') + 1
    entry = rf'"(?:pre|post)?{re.escape(task)}"\s*:\s*("(?:[^"\\\n]|\\.)*")'
    commands = []
    for quoted in re.findall(entry, text[start:]):
        with suppress(ValueError):
            commands.append(jsontext.well_formed(json.loads(quoted)))
    return [], commands


def _recipe(text: str, task: str) -> tuple[list[str], list[str]]:
    """The tasks that one in a Makefile or justfile needs, and its commands."""
    variables = {"MAKE": "make"}
    variables |= {name: value.strip("\"' ") for name, value in _MAKE_VARIABLE.findall(text)}
    rule = rf"^@?{re.escape(task)}(?: [^:\n]*)?:(?!=)([^\n#]*).*\n((?:[ \t]+.*\n?|\n)*)"
    needs, commands = [], []
    for before, body in re.findall(rule, text, re.MULTILINE):
        for _ in range(3):
            # A variable that is set elsewhere keeps its name, which may say what it is for.
            body = _MAKE_REFERENCE.sub(lambda m: variables.get(m[1], m[1]), body)
        lines = body.replace("\\\n", " ").replace("$$", "$").splitlines()
        needs += before.split()
        commands += [line.lstrip(" \t@-+") for line in lines if line.strip()]
    return needs, commands
