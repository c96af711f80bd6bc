import contextlib
import itertools
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from harness import Site
from postgres_server import PostgresServer


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program that a test needs, so a skip there hides something."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def bytecode_cache():
    """The tests start thousands of interpreters, which should not each compile jobctl."""
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        sys.dont_write_bytecode = False


@pytest.fixture(autouse=True)
def own_environment():
    """The developer's settings must not point a test at a real state or collector."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(("JOBCTL_", "FAKTORY_", "OTEL_", "NOTIFY_SOCKET", "TRACEPARENT")):
            del os.environ[name]
    os.environ["TZ"] = "UTC"
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(scope="session")
def postgres():
    with contextlib.closing(PostgresServer()) as server:
        yield server


@pytest.fixture
def new_site(own_environment):
    """Makes sites. They are not under `tmp_path`, which other users cannot enter."""
    root = Path(tempfile.mkdtemp(prefix="jobctl-test-")).resolve()
    root.chmod(0o755)
    sites, numbers = [], itertools.count()

    def make(database=None):
        sites.append(Site(root / f"node{next(numbers)}", database))
        return sites[-1]

    yield make
    for site in sites:
        site.close()
        print(site.log[-6000:])  # shown if the test failed
    logs = [site.log for site in sites]
    shutil.rmtree(root, ignore_errors=True)
    assert not any("\nTraceback (most recent" in log for log in logs)


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture(params=["sqlite", "postgres"])
def either_site(request, new_site):
    """A site on each kind of store."""
    on_postgres = request.param == "postgres"
    return new_site(request.getfixturevalue("postgres").new_database() if on_postgres else None)
