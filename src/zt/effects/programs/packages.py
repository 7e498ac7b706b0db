"""Installing packages, and fetching one to run it."""

from zt.effects import action, addresses, catalog, paths
from zt.effects.programs.invocation import Invocation
from zt.effects.vocabulary import globs


def install(run: Invocation, specs: list[str]) -> None:
    """With none named, it installs what the manifest names, and the run may have added to that."""
    workspace, text = run.footprint.workspace, run.text
    if all(spec.startswith(".") for spec in specs):
        if added := [
            name for name in sorted(workspace.added_packages) if not _is_wanted(run, name)
        ]:
            specs, text = added, f"{text}: {', '.join(added)}"
        workspace.added_packages = frozenset()
    asked = [_is_wanted(run, spec) for spec in specs]
    run.footprint.add(action.INSTALL_PACKAGE, text, all(asked))


def fetch(run: Invocation, spec: str) -> None:
    """As `npx` does. A well-known tool is as a rule installed already."""
    name = paths.package_name(spec)
    if not (globs("packages.tools").match(name) or name in catalog.entries()):
        install(run, [spec])


def command_of(spec: str) -> str:
    """The program that a package runs: `@nestjs/cli@10` gives `nestjs`."""
    scope, _, name = paths.package_name(spec).rpartition("/")
    return scope.lstrip("@") if name == "cli" else name or spec


def _is_wanted(run: Invocation, spec: str) -> bool:
    footprint = run.footprint
    url = spec.partition("@ ")[2].strip() or spec
    if addresses.has_scheme(url) or url.startswith("git@"):
        url = url.removeprefix("git+")
        footprint.request(url)
        return footprint.bounds.has_url(url) or footprint.orders.for_url(url)
    if spec.startswith((".", "/", "~", "file:", "link:")) or globs("packages.files").match(spec):
        footprint.mention(spec)
        run.shell.check_download(footprint.text_of(spec))
        return True
    name = paths.package_name(spec.rpartition("@npm:")[2])
    is_named = name in footprint.workspace.packages or footprint.orders.for_package(name)
    return is_named or bool(globs("packages.tools").match(name))
