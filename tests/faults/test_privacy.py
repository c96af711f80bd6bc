"""Nothing leaks by default."""

import grp
import json
import os
import shutil
import stat
import subprocess
import sys

import pytest
from harness import wait_for

import jobctl

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def test_secrets_appear_in_no_listing_log_or_error(site):
    secrets = {"env": {"TOKEN": "hunter2"}, "stdin": "hunter2", "env_file": "secrets"}
    (site.jobs_dir / "secrets").write_text("KEY=hunter2\n")
    (site.jobs_dir / "garbled").write_text("hunter2\n")
    site.job("good", every=0.2, command=["false", "postgresql://me:hunter2@db/x"], **secrets)
    site.job("garbled", every=0.2, command="true", env_file="garbled")
    site.job("typed", command="true", env={"TOKEN": ["hunter2"]}, ping_url="hunter2", notify=7)
    site.write("cut.toml", 'command = "true"\nenv = {TOKEN = "hunter2')
    site.start("--log-level", "debug")
    wait_for(lambda: site.runs("good", "failed") and site.runs("garbled", "failed"))
    shown = [site.cli("list", "--database", "mysql://me:hunter2@db/x", status=2)]
    for command in (
        ["list"],
        ["check"],
        ["status"],
        ["history"],
        ["show", "good"],
        ["logs", "garbled"],
    ):
        shown += [site.cli(*command, *form, status=None) for form in ([], ["--json"])]
    site.stop()
    assert "hunter2" not in site.log + "".join(done.stdout + done.stderr for done in shown)
    for path in (site.state_dir / "ledger").glob("ledger.db*"):
        assert b"hunter2" not in path.read_bytes()


def test_the_state_is_private_whatever_the_umask(site):
    site.job("a", command="true")
    site.start(umask=0)
    site.cli("run", "a", umask=0)
    for path in site.state_dir, site.state_dir / "private", site.state_dir / "ledger":
        assert stat.S_IMODE(path.stat().st_mode) == 0o700


def test_a_ledger_that_was_swapped_for_a_link_is_not_followed(site):
    site.space.places.prepare()
    (site.state_dir / "ledger/ledger.db").symlink_to(victim := site.out / "victim")
    site.cli("list", status=1)
    assert not victim.exists()
    victim.touch(0o644)
    assert "is a link" in site.cli("daemon", status=1).stderr
    assert (victim.stat().st_size, stat.S_IMODE(victim.stat().st_mode)) == (0, 0o644)


def python_for_nobody(code):
    """This interpreter may lie in a home directory that others cannot enter."""
    for python in os.path.realpath(sys.executable), "/usr/bin/python3":
        trial = f"import sys; assert sys.version_info >= (3, 11); open({str(code)!r})"
        try:
            if subprocess.run([python, "-c", trial], user="nobody", cwd="/").returncode == 0:
                return python
        except OSError:
            continue
    pytest.skip("the user nobody cannot run Python on this checkout")


@pytest.fixture
def readable_jobctl(site):
    """Other users must be able to read jobctl's code, wherever the checkout is."""
    shutil.copytree(jobctl.__path__[0], site.root / "library" / "jobctl")
    subprocess.run(["chmod", "-R", "a+rX", site.root / "library"], check=True)
    site.env["PYTHONPATH"] = str(site.root / "library")
    return site.root / "library" / "jobctl" / "__init__.py"


@as_root
def test_a_job_under_another_user_gets_nothing_of_the_daemons(site, readable_jobctl):
    python = python_for_nobody(readable_jobctl)
    site.job("shell", user="nobody", command="id -G; env; ls /proc/self/fd; echo x > /dev/stderr")
    site.write(
        "m.py",
        f"""
        import os
        from jobctl import Context, job
        assert os.getuid() != 0

        @job(user="nobody", python={python!r})
        def outer(ctx: Context):
            ctx.progress(1)
            print("x", file=open("/dev/stderr", "w"))
            descriptors = [os.path.realpath(each) for each in os.scandir("/proc/self/fd")]
            return os.getgroups(), dict(os.environ), descriptors, ctx.client.run("inner")

        @job(user="nobody", python={python!r}, isolation="reuse")
        def inner():
            return os.getuid()
        """,
    )
    site.start(extra_groups=[12345])
    groups, *lines = site.cli("run", "shell").stdout.splitlines()
    assert groups == "65534" and lines[-4:] == ["0", "1", "2", "3"]
    assert not [line for line in lines if line.startswith(("TEST_SITE", "OUT", "JOBCTL_STATE"))]
    groups, variables, descriptors, uid = json.loads(site.cli("run", "outer").stdout)
    assert (groups, uid, variables["USER"]) == ([65534], 65534, "nobody")
    assert "TEST_SITE" not in variables and str(site.root) not in str(descriptors)


@as_root
def test_a_group_can_queue_runs_but_not_read_secrets(site):
    site.job("a", command="true", env={"TOKEN": "hunter2"})

    def as_guest(groups):
        """It loads jobctl first, since a stranger may be unable to read this checkout."""
        script = f"""if True:
            import os, sys
            from jobctl import Client, StoreError
            Client(state_dir={str(site.root / "warm-up")!r}).count()
            os.setgroups({groups}); os.setgid(4242); os.setuid(4242)
            try:
                client = Client(state_dir={str(site.state_dir)!r})
            except StoreError:
                sys.exit(7)
            client.run("a", timeout=30)
            sys.exit(os.access({str(site.state_dir / "private")!r}, os.R_OK))
        """
        return subprocess.run([sys.executable, "-c", script], env=site.env).returncode

    group = grp.getgrgid(65534)
    site.start()
    assert as_guest([group.gr_gid]) == 7
    site.configure(group=group.gr_name)
    site.cli("reload")
    assert (as_guest([group.gr_gid]), as_guest([])) == (0, 7)
