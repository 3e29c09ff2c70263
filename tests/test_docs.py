"""The manual's examples, commands and links."""

import random
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest
import typer
import yaml
from markdown_it import MarkdownIt

from consumers.cli.main import app
from consumers.config.loading import load_config
from tests.harness.command import read_lines, write_lines

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
RUN_ELSEWHERE = (
    ROOT / "docs" / "plugins.md"
)  # its Python needs an entry point: tests/plugins/test_packages.py


class Snippet(NamedTuple):
    page: Path
    line: int
    kind: str
    """A block's language, or `span` or `link`."""
    text: str


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def snippets(page):
    for token in tokens(page):
        if token.type == "fence":
            yield Snippet(page, token.map[0] + 1, token.info, token.content)
        for child in token.children or ():
            if child.type == "code_inline":
                yield Snippet(page, token.map[0] + 1, "span", child.content)
            elif child.type in ("link_open", "image"):
                yield Snippet(page, token.map[0] + 1, "link", child.attrGet("href") or child.attrGet("src"))


SNIPPETS = [snippet for page in PAGES for snippet in snippets(page)]


def blocks(language, wanted):
    found = [each for each in SNIPPETS if each.kind == language and wanted(each)]
    assert found
    return pytest.mark.parametrize("block", found, ids=lambda each: f"{each.page.name}:{each.line}")


def problems(kinds, problems_of):
    """`problems_of` gives None for each thing that it found right."""
    found = [(each, problem) for each in SNIPPETS if each.kind in kinds for problem in problems_of(each)]
    assert found
    return [f"{each.page.name}:{each.line}: {problem}" for each, problem in found if problem]


@blocks("python", lambda block: block.page != RUN_ELSEWHERE)
def test_python_runs(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n" * block.line + block.text, block.page, "exec"), {})


@blocks("yaml", lambda block: "job_name" not in block.text)  # that one is Prometheus's
def test_a_configuration_loads(block, tmp_path, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)\}", block.text):
        monkeypatch.setenv(variable, "long-enough-for-a-secret")
    (tmp_path / "shown.yaml").write_text(block.text, encoding="utf-8")
    assert list(load_config(tmp_path / "shown.yaml").learners) == list(yaml.safe_load(block.text)["learners"])


def unknown_word(words):
    """The first command or option that the program does not have."""
    command = typer.main.get_command(app)
    words = iter(words)
    for word in words:
        options = {name: each for each in command.params for name in (*each.opts, *each.secondary_opts)}
        if re.match(r"--?\w", word) and word != "--help":
            if (name := word.partition("=")[0]) not in options:
                return word
            if name == word and not options[name].is_flag:
                next(words, None)
        elif hasattr(command, "commands") and word not in ("COMMAND", "--help"):
            if word not in command.commands:
                return word
            command = command.commands[word]
    return None


def test_command_lines_name_real_commands_and_options():
    def unknown_words(snippet):
        lines = re.findall(r"(?:^|[$|] )stream-nb (.*?)(?= [|>&] |$)", snippet.text.replace("\\\n", ""), re.M)
        return [unknown_word(shlex.split(line, comments=True)) for line in lines]

    assert unknown_word(["state", "forget"]) == "forget"
    assert unknown_word(["tail", "shop.yaml", "--folow"]) == "--folow"
    assert problems({"sh", "console", "span"}, unknown_words) == []


def test_make_targets_exist():
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)

    def unknown_targets(snippet):
        return [
            None if name in targets else name for name in re.findall(r"^make ([\w-]+)", snippet.text, re.M)
        ]

    assert problems({"sh", "span"}, unknown_targets) == []


def anchors(page):
    """As GitHub makes them."""
    parsed = tokens(page)
    titles = (parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_resolve():
    def broken(link):
        if "://" in link.text:
            return []
        path, _, anchor = link.text.partition("#")
        target = link.page.parent / path if path else link.page
        return [None if target.exists() and (not anchor or anchor in anchors(target)) else link.text]

    assert problems({"link"}, broken) == []


def test_the_readme_lists_every_page():
    links = {ROOT / each.text for each in SNIPPETS if each.kind == "link" and each.page.name == "README.md"}
    assert set(PAGES) - links == {ROOT / "README.md"}


INCIDENT = 1_772_323_200


def log_lines():
    """Ten a second, of which 1% fail. From INCIDENT on, 40% do for one service in one region."""
    draw = random.Random(0)
    for tenth in range(-12_000, 6000):
        service, region = (
            draw.choice(["api", "auth", "cart", "pay", "search"]),
            draw.choice(["ap", "eu", "us"]),
        )
        failing = 0.4 if tenth >= 0 and (service, region) == ("pay", "eu") else 0.01
        status = 503 if draw.random() < failing else 200
        yield {"ts": INCIDENT + tenth / 10, "service": service, "region": region, "status": status}


@blocks("yaml", lambda block: "status=5*" in block.text)
def test_the_log_example_alerts_once_and_soon(block, stream_nb, tmp_path):
    (tmp_path / "logs.yaml").write_text(block.text, encoding="utf-8")
    logs = write_lines(tmp_path / "logs.jsonl", log_lines())
    stream_nb("run", tmp_path / "logs.yaml", "--input", logs, "--output", tmp_path)
    (alert,) = read_lines(tmp_path / "alerts.jsonl")
    assert (alert["kind"], alert["consequent"]) == ("appeared", ["status=503"])
    assert "service=pay" in alert["antecedent"]
    assert INCIDENT < alert["time"] / 1000 <= INCIDENT + 120
