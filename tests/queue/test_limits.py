"""Queues, concurrency, rate limits, approval and reruns."""

from harness import until_released, wait_for


def test_a_queues_concurrency_pause_and_purge(either_site):
    site = either_site
    site.configure(queues={"mail": {"concurrency": 2}})
    for name in "a", "b":
        site.job(name, command=until_released(), queue="mail")
    site.job("free", command="true")
    client = site.client()
    runs = [client.trigger(name) for name in "ababa"]
    site.start()
    client.run("free", timeout=30)
    mail = next(queue for queue in site.json("queues") if queue["name"] == "mail")
    assert (mail["running"], mail["queued"], mail["concurrency"]) == (2, 3, 2)
    site.cli("pause", "--queue", "mail")
    site.release()
    runs[0].result(30), runs[1].result(30), client.run("free", timeout=30)
    assert site.json("purge", "mail") == {"cancelled": 3}
    waiting = client.trigger("a")
    site.cli("resume", "--queue", "mail")
    waiting.result(30)
    assert "did you mean 'mail'" in site.cli("pause", "--queue", "mial", status=2).stderr


def test_a_named_rate_limit_is_shared_and_makes_runs_wait(either_site):
    site = either_site
    site.configure(rate_limits={"api": {"rate": "3/1h"}})
    site.job("a", command="true", rate_limit="api")
    site.job("b", command="true", rate_limit="api")
    site.job("quick", command="true", rate_limit="2/300ms")
    client = site.client()
    runs = [client.trigger(name) for name in "ababa"]
    site.start()
    client.batch("quick", [{}] * 6).results(30)
    site.stop()
    site.start()
    client.run("quick", timeout=30)
    assert [run.state for run in runs] == ["succeeded"] * 3 + ["queued"] * 2


def test_approval(site):
    site.job("deploy", command="true", approval=True)
    site.job("free", command="true")
    site.start()
    client = site.client()
    run = client.trigger("deploy")
    client.run("free", timeout=30)
    assert run.state == "held"
    site.cli("approve", run.id)
    run.result(30)
    assert "not held" in site.cli("approve", run.id, status=1).stderr


def test_failed_runs_are_listed_inspected_and_rerun(site):
    command = 'echo "try $JOBCTL_ATTEMPT"; test -e "$OUT/go" && echo $JOBCTL_ARG_N >> "$OUT/done"'
    site.job("a", command=command, retries=2, backoff=[0, "10ms"])
    site.start()
    batch = site.client().batch("a", [{"n": 1}, {"n": 2}])
    assert [run.state for run in batch.as_completed(30)] == ["failed"] * 2
    assert [run["attempt"] for run in site.json("history", "--state", "failed")] == [3, 3]
    shown = site.json("show", "--run", batch.ids[0])
    assert [each["exit_code"] for each in shown["attempts"]] == [1, 1]
    assert site.cli("logs", "--run", batch.ids[0]).stdout == "try 1\ntry 2\ntry 3\n"
    site.release()
    site.cli("rerun", batch.ids[0])
    assert [each["rerun_of"] for each in site.json("rerun", "--job", "a")] == batch.ids[1:]
    wait_for(lambda: sorted(site.lines("done")) == ["1", "2"])


def test_a_pause_holds_retries(site):
    site.job("a", command=f"{until_released()}; exit 1", retries=1, backoff=0)
    site.job("free", command="true")
    site.start()
    site.cli("pause", "a")
    client = site.client()
    run = client.trigger("a")
    site.release()
    wait_for(lambda: site.run(run.id).attempt == 2)
    client.run("free", timeout=30)
    assert run.state == "queued"
    site.cli("resume", "a")
    assert site.ended(run.id).state == "failed"
