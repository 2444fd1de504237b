"""The manual names what the code has, and nothing else."""

import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest
from pydantic import TypeAdapter
from typer.main import get_command

from wakeline.bot import cli, secrets
from wakeline.bot.settings import Settings, load
from wakeline.bot.verbs import VERBS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def rows(page, heading):
    """Under a heading, the table rows that begin with a name in code: the name and next cell."""
    section = (DOCS / page).read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    found = re.findall(r"^\| `([^`]+)` \|(.*?)(?<!\\)\|", section, re.M)
    return {name: cell.strip().replace("\\|", "|") for name, cell in found}


def sections():
    for name, field in Settings.model_fields.items():
        if named := get_args(field.annotation):
            yield f"{name}.NAME", named[1]
        else:
            yield name, field.annotation


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize(("section", "model"), list(sections()))
def test_every_setting_is_listed_with_its_default(section, model):
    listed = rows("settings.md", f"`[{section}]`")
    assert listed.keys() == model.model_fields.keys()
    for key, field in model.model_fields.items():
        said, default = listed[key], field.get_default(call_default_factory=True, validated_data={})
        if field.is_required():
            assert said == "required", key
        elif default is None:
            assert said == "unset", key
        elif (section, key) != ("store", "url"):  # Its default depends on the machine.
            written = tomllib.loads(f"value = {said.strip('`')}")["value"]
            assert TypeAdapter(field.rebuild_annotation()).validate_python(written) == default, key


def test_every_secret_is_listed():
    assert set(rows("settings.md", "Secrets")) == set(secrets.NAMES)


def test_every_verb_is_listed_with_its_arguments():
    listed = {name: usage.strip("`") for name, usage in rows("slack.md", "Verbs").items()}
    assert listed == {name: verb.usage for name, verb in VERBS.items()}


def test_every_other_cli_command_is_listed():
    assert set(rows("slack.md", "The CLI")) == get_command(cli.app).commands.keys() - VERBS.keys()


def test_the_shortest_settings_load(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "code/shop").mkdir(parents=True)
    file = tmp_path / "wakeline.toml"
    file.write_text(dict(FENCE.findall((DOCS / "setup.md").read_text()))["toml"])
    assert list(load(file).agents) == ["main"]


def test_the_tests_behind_the_guarantees_exist():
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    cited = set(re.findall(r"`(test_\w+)`", (DOCS / "guarantees.md").read_text()))
    assert cited and cited - set(re.findall(r"def (test_\w+)", source)) == set()


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCE.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
