"""The manual's examples run, in order, and print what it shows.

A TOML or CSV block whose first line is `# NAME` becomes that file. In a console block, each `$ faircert …` line is
run, and its output must match the lines that follow, where `...` stands for anything.
"""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from support import ROOT

from faircert.cli import run

PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.M | re.S)


def page_name(page):
    return str(page.relative_to(ROOT))


def flowed(text):
    return " ".join(text.split())


def run_console(block, capfd):
    for entry in re.split(r"^\$ ", block, flags=re.M)[1:]:
        line, _, expected = entry.replace("\\\n", "").partition("\n")
        program, *arguments = shlex.split(line, comments=True)
        if program != "faircert":
            continue
        arguments, redirect = (arguments[:-2], arguments[-1]) if arguments[-2:-1] == [">"] else (arguments, None)
        capfd.readouterr()
        code = run(arguments)
        output = capfd.readouterr()
        if redirect:
            Path(redirect).write_text(output.out, "utf-8")
        shown = flowed(output.err + ("" if redirect else output.out))
        assert code in (0, 1, 3) or (expected.strip() and code in (2, 5)), f"{line}\n{shown}"
        pattern = ".*".join(re.escape(flowed(part)) for part in expected.split("..."))
        assert not expected.strip() or re.fullmatch(pattern, shown), f"{line}\n{output.err}{output.out}"


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=page_name)
def test_examples(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for folder in ("models", "proofs"):
        shutil.copytree(ROOT / folder, folder)
    names = {}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language in ("toml", "csv") and (named := re.match(r"# ([\w.-]+\.(?:toml|csv))\n", block)):
            Path(named[1]).write_text(block[named.end() :], "utf-8")
        elif language == "python":
            Path("example.py").write_text(block, "utf-8")
            names = runpy.run_path("example.py", names)
        elif language == "console":
            run_console(block, capfd)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)$", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_ci_runs_the_readmes_test_command():
    (line,) = [line for line in (ROOT / "README.md").read_text("utf-8").splitlines() if "bin/pytest" in line]
    assert line in (ROOT / ".ci" / "run").read_text().splitlines()
