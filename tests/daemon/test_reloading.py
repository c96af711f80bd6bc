"""Changes to the files reach a running daemon with no command being run."""

import shutil
import signal

from harness import until_released, wait_for


def ticking(word):
    return f'every = 0.2\noverlap = "allow"\ncommand = \'echo {word} >> "$OUT/$JOBCTL_JOB"\'\n'


def grows(site, name):
    before = len(site.lines(name))
    return wait_for(lambda: len(site.lines(name)) >= before + 3)


def test_files_come_change_break_and_go(site):
    site.write("steady.toml", ticking("x"))
    site.job("slow", command=until_released())
    site.start()
    slow = site.client().trigger("slow")
    site.write("hangs.py", "from jobctl import job\nimport time\ntime.sleep(600)")
    wait_for(lambda: site.pids("catalog"))
    site.write("a.toml", ticking("one"))
    wait_for(lambda: "one" in site.lines("a"), timeout=15)
    site.write("a.toml", ticking("two"))
    wait_for(lambda: "two" in site.lines("a"))
    (site.jobs_dir / "a.toml").write_text(ticking("three")[:-10])
    wait_for(lambda: "last good definition stands" in site.log)
    site.daemon.send_signal(signal.SIGHUP)
    grows(site, "a")
    assert site.lines("a")[-1] == "two"
    (site.jobs_dir / "a.toml").unlink()
    wait_for(lambda: "unloaded a.toml" in site.log)
    site.release()
    assert slow.result(30) is None
    slots = [round(run.slot * 5) for run in site.runs("steady") if run.state != "skipped"]
    assert slots == list(range(slots[0], slots[-1] + 1))


def test_a_broken_file_keeps_running_across_a_restart(site):
    site.write("a.toml", ticking("one"))
    site.start()
    site.stop()
    site.write("a.toml", "nonsense")
    site.start()
    assert grows(site, "a")
    assert "not valid TOML" in site.listed()["a"]["error"]


def test_link_targets_and_a_recreated_directory(site):
    target = site.root / "elsewhere.toml"
    target.write_text(ticking("one"))
    (site.jobs_dir / "a.toml").symlink_to(target)
    site.start()
    target.write_text(ticking("two"))
    site.cli("reload")
    assert "two" in site.space.local.jobs.get("a")["command"]
    shutil.rmtree(site.jobs_dir)
    site.jobs_dir.mkdir(0o755)
    site.write("b.toml", ticking("b"))
    assert grows(site, "b")
    site.write("c.toml", ticking("c"))
    assert grows(site, "c")


def test_reload_imports_a_module_whose_library_has_been_installed(site):
    site.write("m.py", "from jobctl import job\nimport library\n@job\ndef f(): pass")
    site.start(env=site.env | {"PYTHONPATH": str(site.out)})
    wait_for(lambda: "No module named 'library'" in site.log)
    (site.out / "library.py").touch()
    site.cli("reload")
    assert list(site.listed()) == ["f"]


def test_a_jobs_directory_below_a_venv_with_an_odd_file(new_site):
    site = new_site()
    site.jobs_dir = site.root / ".venv" / "node_modules"
    site.start("--jobs-dir", site.jobs_dir)
    open(bytes(site.jobs_dir) + b"/\xff.txt", "w").close()
    for name in "a", "b":
        site.write(f"{name}.toml", ticking(name))
        assert grows(site, name)
