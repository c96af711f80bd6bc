"""Alerts from real daemons, to servers and a sendmail that the tests provide."""

import contextlib
import json
import os
import signal

import pytest
from harness import wait_for
from receivers import Sendmail, Smtp, Web

from jobctl.store import alerts

FLAKY = 'echo "line of run $JOBCTL_RUN"; test -e "$OUT/fixed"'


@pytest.fixture
def web():
    with contextlib.closing(Web()) as server:
        yield server


def run(site, job_id, **args):
    return site.ended(site.client().trigger(job_id, args).id)


def settle(site):
    """Waits until every event has been decided on and every letter has left."""
    wait_for(lambda: not site.space.db.value("SELECT count(*) FROM outbox"))


def customize(site, code):
    """Runs the code at the start of each of the site's interpreters."""
    (site.root / "sitecustomize.py").write_text(code)
    site.env["PYTHONPATH"] = str(site.root)


def test_a_failing_job_sends_one_alert_and_one_recovery(site, web):
    with contextlib.closing(Smtp()) as smtp:
        by_mail = f"mailto://{smtp.address}?from=jobctl@example.com&to=ops@example.com&format=text"
        targets = [f"json://{web.address}/hook", by_mail]
        site.job("dump", command=FLAKY, notify=targets, retries=1, backoff=0)
        site.start()
        first, *_ = [run(site, "dump") for _ in range(3)]
        (site.out / "fixed").touch()
        run(site, "dump")
        run(site, "dump")
        settle(site)

    titles = ["[jobctl] dump failed", "[jobctl] dump recovered"]
    assert [alert["title"] for alert in web.alerts] == titles
    assert [mail["Subject"] for mail in smtp.mails] == titles
    failure, recovery = web.alerts
    assert (failure["type"], recovery["type"]) == ("failure", "success")
    assert "in attempt 2: exit code 1" in failure["message"]
    assert failure["message"].count(f"line of run {first.id}") == 1
    assert "after 3 failures" in recovery["message"]


def test_cron_s_rule_mails_any_output_and_nothing_else(site):
    sendmail = Sendmail(site)
    command = 'printf "$JOBCTL_ARG_TEXT"; exit $JOBCTL_ARG_CODE'
    site.job("grüße", command=command, mail_to="ops@example.com", notify_on="output")
    site.start()
    for text, code in ("", 0), ("", 1), (r"ünï\n.\nBcc: x\033]0;title\a\377", 0), ("oops", 1):
        run(site, "grüße", text=text, code=code)
    settle(site)

    assert sendmail.subjects == ["grüße succeeded", "grüße failed"]
    mail = sendmail.mails[0]
    assert (mail["To"], mail["Bcc"]) == ("ops@example.com", None)
    assert mail.get_content().endswith("ünï\n.\nBcc: x\\x1b]0;title\\x07\ufffd\n")


def test_always_reports_each_run_with_the_end_of_its_log(site):
    sendmail = Sendmail(site)
    site.job("count", command="seq 100000", mail_to="ops", notify_on="always")
    site.start()
    run(site, "count")
    run(site, "count")
    settle(site)

    assert sendmail.subjects == ["count succeeded"] * 2
    last_lines = "".join(f"{number}\n" for number in range(99971, 100001))
    assert sendmail.mails[0].get_content().endswith(f"[…]\n{last_lines}")


def test_pings_come_in_order_and_need_no_apprise(site, web):
    customize(site, "import sys; sys.modules['apprise'] = None")
    site.job("dump", command=FLAKY, ping_url=f"http://me:p%40ss@{web.address}/abc/?k=1")
    site.start()
    run(site, "dump")
    (site.out / "fixed").touch()
    run(site, "dump")
    settle(site)

    assert web.paths == ["/abc/start?k=1", "/abc/fail?k=1", "/abc/start?k=1", "/abc/?k=1"]
    assert web.accepted[0][2]["Authorization"] == "Basic bWU6cEBzcw=="
    site.cli("status")

    site.job("other", command="true", notify=f"json://{web.address}")
    wait_for(lambda: "install jobctl[notify]" in site.cli("status", status=None).stdout)


def test_letters_outlive_a_refusal_and_a_crash_and_keep_their_order(either_site):
    site = either_site
    sendmail = Sendmail(site)
    sendmail.down.touch()
    site.job("dump", command=FLAKY, mail_to="ops")
    site.start()
    run(site, "dump")
    (site.out / "fixed").touch()
    run(site, "dump")
    wait_for(lambda: "sendmail ended with status 75; trying again" in site.log)
    site.stop(signal.SIGKILL)
    wait_for(lambda: not site.pids("alerts"))
    sendmail.down.unlink()
    site.start()
    settle(site)

    assert sendmail.subjects == ["dump failed", "dump recovered"]


def test_a_stop_reports_the_runs_that_it_interrupts(site):
    sendmail = Sendmail(site)
    site.configure(shutdown_wait=0)
    site.job("long", command="echo >$OUT/began; sleep 600", mail_to="ops")
    site.start()
    site.client().trigger("long")
    wait_for(lambda: site.lines("began"))
    site.stop()
    wait_for(lambda: not site.pids("alerts"))
    if not sendmail.mails:  # a slow machine leaves it to the next daemon
        site.start()

    assert wait_for(lambda: sendmail.subjects) == ["long failed"]


def test_a_hanging_server_delays_no_other_and_is_given_a_time_limit(site, web):
    customize(
        site,
        "import sys\n"
        "if 'jobctl.alerts' in sys.orig_argv:\n"
        "    import jobctl.alerts.delivering as delivering\n"
        "    delivering.TIME_LIMIT = 3.0\n",
    )
    with contextlib.closing(Web()) as dead:
        hanging = {"command": "true", "ping_url": f"http://{dead.address}/hang"}
        site.job("many", jobs={f"stuck{number}": hanging for number in range(40)})
        site.job("fine", command="true", ping_url=f"http://{web.address}/fine")
        site.start()
        client = site.client()
        for number in range(40):
            client.trigger(f"stuck{number}")
        run(site, "fine")

        wait_for(lambda: "/fine" in web.paths)
        assert len(dead.seen) < 20
        wait_for(lambda: "ping_url: no answer within 3s" in site.log)


def test_no_secret_reaches_the_log_or_the_ledger_and_a_mended_url_gets_the_alert(site, web):
    web.status = 503
    targets = [f"json://user:hunter2@{web.address}/hunter2", "nosuch://hunter2"]
    site.job("dump", command="false", notify=targets, ping_url=f"http://{web.address}/hunter2")
    site.start("--log-level", "debug")
    run(site, "dump")
    for complaint in (
        "dump: notify 1 (json): HTTP status 503",
        "dump: notify 2 (nosuch): Apprise does not accept this URL",
        "dump: ping_url: HTTP status 503",
    ):
        wait_for(lambda complaint=complaint: complaint in site.log)
    wait_for(lambda: "does not accept" in site.cli("status", status=None).stdout)
    stored = [site.space.db.rows(f"SELECT * FROM {table}") for table in ("outbox", "notes")]
    assert "hunter2" not in site.log + json.dumps(stored) + site.cli("status", status=1).stdout

    web.status = 200
    site.job("dump", command="false", notify=[targets[0], f"json://{web.address}/mended"])
    settle(site)
    assert sorted(path for path, body, _ in web.accepted if body) == ["/hunter2", "/mended"]
    wait_for(lambda: site.cli("status", status=None).returncode == 0)


def test_a_lasting_failure_is_brought_up_again_after_a_day(site):
    sendmail, db = Sendmail(site), site.space.db
    for job_id in "dump", "paused":
        site.job(job_id, command=FLAKY, mail_to="ops")
    site.start()
    for job_id in "dump", "dump", "paused":
        run(site, job_id)
    settle(site)
    site.cli("pause", "paused")
    for about, failing in alerts.all_notes(db, "failing").items():
        alerts.set_note(db, "failing", about, failing | {"told_at": failing["told_at"] - 86401})
    os.kill(*site.pids("alerts"), signal.SIGTERM)  # the next one looks at once
    wait_for(lambda: len(sendmail.mails) > 2)
    settle(site)

    assert sendmail.subjects[2:] == ["dump is still failing"]
    assert "No success after 2 failures" in sendmail.mails[2].get_content()
    assert "line of run 2" in sendmail.mails[2].get_content()


def test_silence_alerts_once_and_a_success_ends_it(site):
    sendmail = Sendmail(site)
    site.job("dump", command="true", mail_to="ops", expect_success_every="1s")
    site.job("resting", command="true", mail_to="ops", expect_success_every="1s")
    site.cli("pause", "resting")
    site.start()
    wait_for(lambda: sendmail.mails)
    run(site, "dump")
    wait_for(lambda: len(sendmail.mails) == 3)

    beginnings = [subject.partition(" for ")[0] for subject in sendmail.subjects]
    assert beginnings == ["dump has not succeeded", "dump recovered", "dump has not succeeded"]


def test_a_file_that_stops_loading_alerts_its_jobs_or_else_the_defaults(site):
    sendmail = Sendmail(site)
    site.configure(defaults={"mail_to": "everyone"})
    site.job("dump", command="true", mail_to="owner")
    site.start()
    site.write("dump.toml", "command = ")
    wait_for(lambda: sendmail.mails)
    site.write("new.toml", "comand = 'true'")
    wait_for(lambda: len(sendmail.mails) == 2)
    site.job("dump", command="true", mail_to="owner")
    wait_for(lambda: len(sendmail.mails) == 3)
    settle(site)

    assert list(zip(sendmail.subjects, [mail["To"] for mail in sendmail.mails], strict=True)) == [
        ("dump.toml does not load", "owner"),
        ("new.toml does not load", "everyone"),
        ("dump.toml loads again", "owner"),
    ]
    assert "did you mean 'command'" in sendmail.mails[1].get_content()


def test_a_cluster_alerts_once_and_sends_the_letters_of_a_node_that_is_down(new_site, postgres):
    database = postgres.new_database()
    one, two = new_site(database), new_site(database)
    sendmail = Sendmail(one, two)
    for site in one, two:
        site.job("dump", command=f"test -e {one.out}/fixed", mail_to="ops")
    sendmail.down.touch()
    one.start()
    run(one, "dump")
    wait_for(lambda: "trying again" in one.log)
    one.stop()
    wait_for(lambda: not one.pids("alerts"))
    sendmail.down.unlink()
    two.start()
    assert wait_for(lambda: sendmail.subjects) == ["dump failed"]

    one.start()
    for _ in range(2):
        for started in [one.client().trigger("dump") for _ in range(6)]:
            one.ended(started.id)
        (one.out / "fixed").touch()
    settle(one)
    for site in one, two:
        site.write("dump.toml", "command = ")
    wait_for(lambda: "not valid TOML" in one.log and "not valid TOML" in two.log)
    wait_for(lambda: len(sendmail.mails) > 2)
    for site in one, two:
        site.job("dump", command="true", mail_to="ops")
    wait_for(lambda: len(sendmail.mails) > 3)
    settle(one)

    assert sendmail.subjects == [
        "dump failed",
        "dump recovered",
        "dump.toml does not load",
        "dump.toml loads again",
    ]


def test_a_chore_of_every_node_fails_on_each_by_itself(new_site, postgres):
    database = postgres.new_database()
    sick, well = new_site(database), new_site(database)
    sendmail = Sendmail(sick, well)
    (well.out / "fixed").touch()
    for name, site in ("sick", sick), ("well", well):
        site.job("chore", command=FLAKY, every="300ms", every_node=True, mail_to="ops")
        site.start("--node", name)
    wait_for(lambda: min(len(sick.runs("chore", state)) for state in ("failed", "succeeded")) > 2)
    sick.cli("pause", "chore")
    settle(sick)

    assert sendmail.subjects == ["chore failed"]
    assert " on sick." in sendmail.mails[0].get_content()
