"""The README's commands, run in order on made-up forms; and the manual's commands and links."""

import csv
import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from doctta_platform import Workspace
from doctta_platform.cli.app import app
from support.forms import make_form, write_benchmark, write_form

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/README.md")]
# scripts/check-ray-up runs the first against a cluster; tests/serving runs the second.
NEVER_RETURN_HERE = ("connect", "serve")


def commands_in(page):
    """Without the synopses, which have names in capitals or options in brackets."""
    lines = re.findall(
        r"(?:^|^\$ |&& )(?:doctta-platform|scripts/run) ([^&\n]+)",
        page.read_text().replace("\\\n", ""),
        re.M,
    )
    commands = (shlex.split(line, comments=True) for line in lines)
    return [one for one in commands if not any(w.isupper() or w[0] == "[" for w in one)]


@pytest.mark.slow
def test_the_readmes_commands_work_in_order(tiny_encoder, cli, tmp_path, monkeypatch):
    """Each is as written, except that a job gets a tiny encoder and a sweep one trial."""
    monkeypatch.chdir(tmp_path)
    write_benchmark(tmp_path / "funsd", pages=75)
    for seed in range(36):
        write_form(Path("labelled" if seed < 24 else "scans", f"{seed}.json"), make_form(seed, 3))
    for name, value in {"DATA": tmp_path, "STORE": tmp_path / "store"}.items():
        monkeypatch.setenv(f"DOCTTA_{name}", str(value))

    tiny = [f"--set=backbone.encoder={tiny_encoder}", "--set=source.epochs=2"]
    tiny += ["--set=source.learning_rate=2e-3"]
    for command in commands_in(ROOT / "README.md"):
        if command[0] not in NEVER_RETURN_HERE:
            more = tiny if command[0] in ("train", "sweep", "compare") else []
            more = [*more, "--set=search.trials=1"] if command[0] == "sweep" else more
            status, _, err = cli(*command, *more)
            assert status == 0, (command, err)
            assert "Searching" not in err or "--detach" not in command

    # The detached job has a driver of its own.
    acme = Workspace(tenant="acme")
    (detached,) = acme.jobs()
    assert "Searching" in [line.text for line in acme.logs(detached.job, follow=True)]
    assert acme.job(detached.job).status == "finished"

    with Path("fields.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert len({row["document"] for row in csv.DictReader(stream)}) == 12
    assert len(list(tmp_path.glob("drawn/*.png"))) == 12
    assert len(list(tmp_path.glob("store/tenants/*/jobs/*/report.html"))) == 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_manuals_commands_parse_and_its_links_lead_somewhere(page):
    for words in commands_in(page):
        command = get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context(command.name, words).params

    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
