"""The commands of the guide and the README run on the demo's log, and print what the pages show."""

import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

from tsum_spark.cli.main import main

ROOT = Path(__file__).parents[2]


def find_code_blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def list_examples(page):
    """Return each command of the page's console blocks, with the output that follows it."""
    text = "".join(find_code_blocks(page, "console")).replace("\\\n", "")
    return [example.partition("\n")[::2] for example in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]


def build_output_regex(shown):
    """A line that is only "…" stands for any lines."""
    return "".join("(?:.*\n)*" if line == "…" else re.escape(line) + "\n" for line in shown.splitlines())


@pytest.fixture
def clone(spark, tmp_path, monkeypatch):
    """A directory that has the log where the demo leaves it."""
    monkeypatch.syspath_prepend(ROOT / "scripts")
    runpy.run_path(str(ROOT / "scripts" / "demo_attack.py"))["write_log"](tmp_path / "build" / "demo" / "clicks.csv")
    return tmp_path


def test_the_guides_commands_print_what_it_shows(clone, monkeypatch, capsys):
    monkeypatch.chdir(clone / "build" / "demo")
    outputs = {}
    for command, shown in [*list_examples("docs/guide.md"), *list_examples("README.md")]:
        program, *arguments = shlex.split(command)
        if program != "tsum-spark":
            outputs[command] = subprocess.check_output([program, *arguments], text=True)
        elif command not in outputs:
            assert main(arguments) == 0, capsys.readouterr().err
            outputs[command] = capsys.readouterr().out
        assert re.fullmatch(build_output_regex(shown), outputs[command]), f"$ {command}\n{outputs[command]}"
    assert outputs
    [configuration] = find_code_blocks("docs/guide.md", "nginx")
    assert f"geo {re.search(r'[$][a-z_]+', configuration)[0]} " in Path("claim/exclude-ip.nginx.conf").read_text()


def test_the_readmes_program_runs(clone, monkeypatch):
    monkeypatch.chdir(clone)
    [program] = find_code_blocks("README.md", "python")
    exec(program, {})


def test_every_link_in_the_manual_leads_to_a_file():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
