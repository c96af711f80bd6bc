"""Reservations, heartbeats and limits, with the time passed in."""

import json

from jobctl.api.brokering import Broker, Report, Want
from jobctl.api.pushing import Push
from jobctl.model.job import Job
from jobctl.store import debts, enqueue, handouts, runners


def take(broker, worker="w1", queues=("default",)):
    [handout] = broker.exchange(wants=[Want(worker, queues)]).handouts
    return handout and handout.reservation


def sweep_for(broker, seconds, heard=()):
    """As a server would over the coming seconds, while some workers keep beating."""
    start = broker.space.db.now()
    for later in range(0, seconds + 1, 10):
        broker.sweep(dict.fromkeys(heard, 0.0), start + later)


def make_due(site, run):
    assert enqueue.reschedule(site.space.db, run, 1.0, None)


def test_a_silent_worker_loses_its_runs_and_a_beating_one_does_not(either_site):
    site, broker = either_site, Broker(either_site.space)
    broker.exchange([Push(f"job-0000{n}", "Mail", [n]) for n in range(3)])
    silent, beating, nameless = (take(broker, worker).held.run for worker in ("w1", "w2", ""))
    sweep_for(broker, 90, heard=["w2"])
    assert [site.run(run).attempt for run in (silent, beating, nameless)] == [2, 1, 1]
    [attempt] = site.json("show", "--run", silent)["attempts"]
    assert (attempt["reason"], attempt["error"]) == ("lost", "the worker w1 stopped answering")


def test_beating_does_not_extend_a_reservation(either_site):
    site, broker = either_site, Broker(either_site.space)
    broker.exchange([Push("job-00001", "Mail", [], retries=0, reserve_for=100)])
    run = take(broker).held.run
    sweep_for(broker, 60, heard=["w1"])
    assert site.run(run).state == "running"
    sweep_for(broker, 110, heard=["w1"])
    assert (site.run(run).state, site.run(run).reason) == ("failed", "timeout")


def test_a_rerun_of_a_pushed_type_goes_out_as_it_came_in(site):
    broker = Broker(site.space)
    broker.exchange([Push("job-00001", "a/Mail", [7], "mail", retries=0, extra={"custom": {}})])
    first = take(broker, queues=("mail",))
    broker.exchange(reports=[Report("w1", "job-00001", "it broke")])
    again = int(site.cli("rerun", first.held.run).stdout)
    assert "no outside worker has fetched" in site.cli("why", first.held.job).stdout
    [(taken, args)] = broker.exchange(wants=[Want("w1", ("mail",))]).handouts
    assert (taken.held.run, taken.held.retries, taken.fields, args) == (again, 0, first.fields, [7])


def test_after_an_outage_workers_get_time_to_come_back(site):
    broker = Broker(site.space)
    broker.exchange([Push("job-00001", "Mail", [])])
    run, now = take(broker).held.run, site.space.db.now()
    restarted = Broker(site.space)
    for later in range(600, 661, 10):
        restarted.sweep({}, now + later)
    assert site.run(run).state == "running"
    restarted.sweep({}, now + 670)
    assert site.run(run).attempt == 2


def test_servers_on_one_ledger_share_heartbeats_and_forget_old_workers(site):
    ours, other, db = Broker(site.space), Broker(site.space), site.space.db
    ours.exchange([Push("job-00001", "Mail", [])])
    run = take(ours).held.run
    with db.transaction():
        db.execute("UPDATE runs SET started_at = started_at - 500")
    ours.sweep({"w1": 0.0})
    for later in range(-100, 1, 10):
        other.sweep({}, db.now() + later)
    assert other.exchange(reports=[Report("w1", "job-00001")]).were_held == [True]
    assert (site.run(run).state, site.run(run).attempt) == ("succeeded", 1)
    other.sweep({}, db.now() + 200)
    assert runners.registered(db) == []


def test_retries_follow_the_protocol_and_a_late_failure_spares_the_next_attempt(either_site):
    site, broker = either_site, Broker(either_site.space)
    broker.exchange([Push("job-00001", "Mail", [])])
    run, db = take(broker).held.run, site.space.db
    for n in range(25):
        before = db.now()
        broker.exchange(reports=[Report("w1", "job-00001", "Oops: no")])
        due_at = site.run(run).due_at
        assert before + n**4 + 15 <= due_at <= db.now() + n**4 + 15 + 29 * (n + 1)
        make_due(site, run)
        assert take(broker).held.attempt == n + 2
    late, own = Report("w0", "job-00001", "late"), Report("w1", "job-00001", "last")
    assert broker.exchange(reports=[late, own, own]).were_held == [False, True, False]
    assert (site.run(run).state, site.run(run).error) == ("failed", "last")


def test_a_remote_job_has_its_timeout_lock_retries_hooks_and_alerts(either_site):
    site = either_site
    keys = {"timeout": 20, "retries": 1, "backoff": 0, "lock": "db", "on_failure": "page"}
    site.job("report", remote="Reports::Daily", args={"z": 1, "a": 2}, mail_to="root", **keys)
    site.job("page", command="true")
    broker, client = Broker(site.space), site.client()
    first, second = client.trigger("report", {"z": 5}), client.trigger("report")
    got, blocked = broker.exchange(wants=[Want("w1", ("default",))] * 2).handouts
    assert (got.args, got.reservation.jid, blocked) == ([5, 2], f"jobctl-{first.id}", None)
    second.cancel()
    sweep_for(broker, 30, heard=["w1"])
    again = take(broker)
    assert (again.held.run, again.held.attempt) == (first.id, 2)
    broker.exchange(reports=[Report("w1", again.jid, "Error: no data")])
    assert site.run(first.id).error == "Error: no data"
    assert [(run.parent, run.state) for run in site.runs("page")] == [(first.id, "queued")]
    assert take(broker) is None  # the hook is the runner's
    alerts = site.space.db.rows("SELECT data FROM outbox WHERE topic = 'alert' ORDER BY id")
    assert json.loads(alerts[-1][0])["state"] == "failed"


def test_queues_are_taken_in_order_within_their_limits(either_site):
    either_site.configure(queues={"high": {"concurrency": 2}})
    broker = Broker(either_site.space)
    names = ["low", "high", "high", "high"]
    broker.exchange([Push(f"job-0000{n}", "Mail", [n], queue) for n, queue in enumerate(names)])
    wants = [Want(f"w{n}", ("none", "high", "low")) for n in range(4)]
    given = broker.exchange(wants=wants).handouts
    assert [each and each.args for each in given] == [[1], [2], [0], None]
    assert [each.reservation.worker for each in given[:3]] == ["w0", "w1", "w2"]
    broker.take_back(given[:1])
    again = take(broker, queues=("high",))
    assert (again.jid, again.held.attempt) == ("job-00001", 1)


def test_only_pushed_runs_of_an_undefined_job_go_outside(site):
    broker, db = Broker(site.space), site.space.db
    broker.exchange([Push("job-00001", "gone", [])])
    [orphan] = enqueue.enqueue(db, Job(id="gone"), ['{"secret":1}'], enqueue.Request())
    first, second = broker.exchange(wants=[Want("w1", ("default",))] * 2).handouts
    assert (first.reservation.jid, second, take(broker)) == ("job-00001", None, None)
    assert site.run(orphan).state == "queued"


def test_no_query_reads_a_whole_table(site, monkeypatch):
    db, plans = site.space.db, []
    db.size()  # connects
    rows = db.rows

    def explain(sql, *values):
        plans.extend(rows(f"EXPLAIN QUERY PLAN {sql}", *values))
        return []

    monkeypatch.setattr(db, "rows", explain)
    handouts.every(db)
    handouts.matching(db, ["job-00001"], [1])
    handouts.head_has_options(db, "a/call//default")
    debts.of_account(db, "node/host:1")
    steps = [step for *_, step in plans if " runs" in step or " notes" in step]
    assert len(steps) == 5
    assert all("SEARCH" in step or step.endswith("INDEX running") for step in steps), steps
