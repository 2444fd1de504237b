"""The checkout's folders are the package, and their imports point down."""

import ast
import re
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NOT_SHIPPED = {"bench", "build", "dist", "docs", "tests"}
MAY_IMPORT = {
    "bot": ("agents", "comms", "queue"),
    "comms": ("agents.session", "agents.processes", "agents.sightings", "agents.wording", "queue"),
    "agents": (),
    "queue": (),
    "sandbox": (),
}
# Beside the layers: `wakeline demo` starts the sandbox.
EXCEPTIONS = {("bot/cli.py", "wakeline.sandbox.demo.run")}


def sources(layer):
    return sorted(path.relative_to(ROOT) for path in (ROOT / layer).rglob("*.py"))


def package_of(path):
    return ".".join(("wakeline", *path.parent.parts))


def imported(source, package):
    """The full name of all that some code imports, at any depth."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imports(*layers):
    return {
        (path.as_posix(), name)
        for layer in layers
        for path in sources(layer)
        for name in imported((ROOT / path).read_text(encoding="utf-8"), package_of(path))
    }


def within(name, *modules):
    return any(f"{name}.".startswith(f"{module}.") for module in modules)


def test_every_form_of_import_is_read():
    source = "import a.b\nfrom . import c\ndef late():\n    from ..agents import claude"
    assert set(imported(source, "wakeline.comms")) == {
        "a.b",
        "wakeline.comms.c",
        "wakeline.agents.claude",
    }


def test_the_checkout_does_not_hide_the_standard_librarys_queue():
    assert not (ROOT / "queue" / "__init__.py").exists()


def test_no_module_sits_in_the_root_where_it_would_be_shipped():
    assert list(ROOT.glob("*.py")) == []


def test_every_source_folder_is_a_layer_and_is_packaged():
    visible = {path.name for path in ROOT.glob("[!.]*/") if not (path / "pyvenv.cfg").exists()}
    layers = {name for name in visible - NOT_SHIPPED if sources(name)}
    assert layers == set(MAY_IMPORT)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    folders = {package_of(path) for layer in layers for path in sources(layer)}
    assert set(project["tool"]["setuptools"]["packages"]) == {"wakeline", *folders}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_down_the_layers(layer):
    allowed = [f"wakeline.{module}" for module in (layer, *MAY_IMPORT[layer])]
    ours = {(path, name) for path, name in imports(layer) if within(name, "wakeline")}
    assert {(path, name) for path, name in ours if not within(name, *allowed)} <= EXCEPTIONS


def test_the_rules_know_no_slack_or_vendor_library():
    libraries = {name.partition(".")[0] for _, name in imports("comms")}
    assert libraries - sys.stdlib_module_names <= {"wakeline", "pydantic", "cronsim"}


def test_only_the_queue_speaks_sql():
    speakers = {
        Path(path).parts[0]
        for path, name in imports(*MAY_IMPORT)
        if within(name, "sqlalchemy", "sqlite3")
    }
    assert speakers == {"queue"}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_no_group_is_repeated_possessively(layer):
    """Before 3.11.5, as in Debian 12, `(?:ab)++` keeps half a failed try. Write `(?>(?:ab)+)`."""
    possessive_group = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    lines = (line for path in sources(layer) for line in (ROOT / path).read_text().split("\n"))
    assert list(filter(possessive_group.search, lines)) == []
