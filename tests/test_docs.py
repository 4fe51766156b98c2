"""The documented examples run, the documented commands parse, and the links lead somewhere."""

import doctest
import importlib
import re
import shlex
import shutil

import pytest
import typer.main

from har_stream.cli import app
from tests.core.parts import doing, invoke, shaking, write_recording
from tests.support import DEMO_RECORDING, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def commands(page):
    lines = re.findall(r"(?:^|[ /])har-stream (\w.*)", "\n".join(blocks(page, "sh")), re.M)
    return [shlex.split(line.split(" > ")[0], comments=True) for line in lines]


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    """A folder with the files that the docs speak of."""
    shutil.copytree(ROOT / "recordings", tmp_path / "recordings")
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    shutil.make_archive(tmp_path / "export", "zip", DEMO_RECORDING.parent, DEMO_RECORDING.name)
    write_recording(tmp_path / "lesson.csv", ("walking", doing("walking")), ("rowing", shaking(20)))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, users_folder, capsys):
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})
    assert "walking" in capsys.readouterr().out


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_have_real_flags_and_those_on_files_run(page, users_folder):
    known = typer.main.get_command(app).commands
    for name, *words in commands(page):
        flags = {flag for each in known[name].params for flag in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if re.match(r"--?[a-z]", word)} <= flags
        needs_more = name in ("live", "record", "serve") or re.search(r"data/|--to|--view", " ".join(words))
        assert needs_more or invoke(name, *words)


@each_page
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", ["pipeline.recognizer", "learning.incremental", "learning.published"])
def test_docstring_examples_run(name):
    failed, attempted = doctest.testmod(importlib.import_module(f"har_stream.{name}"))
    assert attempted > failed == 0
