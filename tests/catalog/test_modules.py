"""Python job modules."""

import pytest

from jobctl.api import jobs

HEAD = "from jobctl import job\n"


def listed(site):
    site.space.sync()
    return {row["id"]: row for row in jobs.listing(site.space)}


def test_only_job_modules_are_imported(site):
    touch = f"open({str(site.out / 'ran')!r}, 'w')\n"
    site.write("helper.py", touch + "# from jobctl import job\nfrom jobctl import Client\n")
    site.write("one.py", "import jobctl as j\n@j.job(every='1h')\ndef one():\n  'Says one.'")
    site.write("two.py", "from jobctl import job as task\n@task(id='zwei')\ndef two(): pass")
    rows = listed(site)
    assert list(rows) == ["one", "zwei"]
    assert (rows["one"]["description"], rows["one"]["schedule"]) == ("Says one.", "1h")
    assert not (site.out / "ran").exists()


def test_a_bad_import_is_an_error_on_that_file_only(site):
    site.configure(import_timeout=4)
    bodies = {
        "hangs": ("import time; time.sleep(600)", "longer than import_timeout"),
        "exits": ("raise SystemExit(3)", "line 2: importing it raised SystemExit"),
        "dies": ("import os; os._exit(4)", "status 4"),
        "lacks": ("import nosuchlibrary", "No module named 'nosuchlibrary'"),
        "syntax": ("def f(:", "line 2: not valid Python"),
        "typo": ("@job(retrys=1)\ndef f(): pass", "job 'f': unknown key 'retrys'"),
        "needs": ("@job(every=5)\ndef g(n): pass", "missing argument 'n'"),
        "twice": ("@job\ndef h(): pass\n@job\ndef h(): pass", "defines it twice"),
        "computed": ("@job(env=dict(A='1'))\ndef i(): pass", "env must be a literal"),
        "mixed": ("@job(env={'A': '1'})\ndef j(): pass\n@job\ndef k(): pass", "same literal"),
    }
    for name, (body, _) in bodies.items():
        site.write(f"{name}.py", HEAD + body)
    site.write("chatty.py", HEAD + "print('{\"' * 100_000)\n@job\ndef chatty(): pass")
    rows = listed(site)
    assert rows.pop("chatty")["error"] is None
    assert {n: part in rows[n]["error"] for n, (_, part) in bodies.items()} == dict.fromkeys(
        rows, True
    )


def test_discovery_runs_under_the_modules_own_env_and_follows_helpers(site):
    site.write("names.py", "SUFFIX = 'one'")
    site.write(
        "m.py",
        """
        import os, names
        from jobctl import job
        @job(id=os.environ["PREFIX"] + names.SUFFIX, env={"PREFIX": "job-"})
        def f(): pass
        """,
    )
    assert list(listed(site)) == ["job-one"]
    site.write("names.py", "SUFFIX = 'two'")
    assert list(listed(site)) == ["job-two"]


def test_a_module_loads_once_its_helper_arrives(site):
    site.write("m.py", HEAD + "import late\n@job\ndef f(): pass")
    assert "No module named 'late'" in listed(site)["m"]["error"]
    site.write("late.py", "")
    assert list(listed(site)) == ["f"]


def test_a_module_that_everyone_can_write_does_not_run(site):
    path = site.write("m.py", HEAD + "@job\ndef f(): pass")
    assert list(listed(site)) == ["f"]
    path.chmod(0o666)
    assert list(listed(site)) == ["m"]


def test_a_decorated_function_stays_a_function():
    from jobctl import job

    @job(cron="0 * * * *")
    def double(n):
        return 2 * n

    assert double(4) == 8
    with pytest.raises(TypeError, match="keyword"):
        job("0 * * * *")
