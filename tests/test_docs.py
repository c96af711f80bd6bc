"""The manual is current and complete, and its examples work."""

import re
import runpy
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from jobctl.model.config import Settings
from jobctl.model.job import Keys

ROOT = Path(__file__).resolve().parent.parent


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.M)


def test_generated_pages_are_current():
    for path, text in runpy.run_path(ROOT / "man/generate.py")["pages"]().items():
        assert path.read_text() == text, "run `make man`"


@pytest.mark.skipif(not shutil.which("mandoc"), reason="mandoc is not installed")
@pytest.mark.parametrize("page", ["jobctl.1", "jobctl.5"])
def test_man_pages_pass_the_linter(page):
    done = subprocess.run(
        ["mandoc", "-T", "lint", ROOT / "man" / page], capture_output=True, text=True
    )
    assert done.stdout + done.stderr == ""


@pytest.mark.parametrize(("page", "keys"), [("job-files", Keys), ("configuration", Settings)])
def test_every_key_is_described(page, keys):
    terms = "".join(re.findall(r"^\|[^|]*", (ROOT / f"docs/{page}.md").read_text(), re.M))
    assert [field.name for field in fields(keys) if f"`{field.name}`" not in terms] == []


def test_links_lead_somewhere():
    for page in ROOT / "README.md", *ROOT.glob("docs/*.md"):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.M)
                assert anchor in [
                    re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles
                ]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/queue.md"])
def test_python_examples(site, page):
    """A block that starts with a file's name is that file. Any other is a program."""
    programs = []
    for block in blocks(page, "python"):
        if name := re.match(r"# (\S+\.py)\n", block):
            (site.root / name[1]).write_text(block)
        else:
            programs.append(block)
    assert {finding["level"] for finding in site.json("check")} == {"ok"}
    site.start()
    for program in programs:
        subprocess.run(
            [sys.executable, "-c", program], env=site.env, cwd=site.root, check=True, timeout=90
        )


def test_toml_examples(site):
    site.write("backup.toml", blocks("docs/job-files.md", "toml")[0])
    site.config.write_text(blocks("docs/configuration.md", "toml")[0])
    assert site.listed()["backup"]["next_run"][11:16] in ("02:30", "03:00")


def test_the_example_jobs(site):
    for path in (ROOT / "jobs.d").glob("*.*"):
        site.write(path.name, path.read_text())
    assert {finding["level"] for finding in site.json("check")} == {"ok"}
    assert site.cli("run", "primes", "--arg", "below=30000").stdout == "3245\n"
    assert "found 3245 primes" in site.cli("logs", "report_primes").stdout
