"""The server's life beside the daemon, and what monitoring sees of both."""

import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
from harness import wait_for
from prometheus_client.parser import text_string_to_metric_families
from proxy import Proxy
from web_server import Web, events


def test_health_and_metrics_follow_the_daemon(either_site):
    site, odd = either_site, 'say "hi" \\ there'
    site.job("nap", command="sleep 0.1")
    site.job(odd, command="false", queue="slow")
    site.start()
    with Web(site) as web, web.stranger() as probe:
        wait_for(lambda: probe.get("healthz").status_code == 200)
        site.ended(web.trigger("nap"))
        site.ended(web.trigger(odd))
        web.trigger(odd, delay="1h")
        site.stop()
        down = probe.get("healthz")
        assert (down.status_code, down.json()) == (503, {"healthy": False})
        values = {
            (sample.name.removeprefix("jobctl_"), *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(web.get("metrics").text)
            for sample in family.samples
        }
    assert values["runs_total", "nap", "succeeded"] == values["runs_total", odd, "failed"] == 1
    assert values["runs_total", "nap", "failed"] == values["healthy",] == 0
    assert values["run_duration_seconds_total", "nap"] >= 0.05
    assert values["run_lateness_seconds_total", "nap"] >= 0
    assert values["queue_depth", "slow", "delayed"] == 1
    assert abs(values["last_success_timestamp_seconds", "nap"] - time.time()) < 300


def test_requests_do_not_pile_up_while_the_database_is_down(new_site, postgres):
    cable = Proxy(database := postgres.new_database())
    with Web(new_site(cable.url)) as web, ThreadPoolExecutor(20) as pool:
        assert web.json("api/jobs") == []
        cable.close()
        with psycopg.connect(database) as connection:
            connection.execute(
                "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
        replies = list(pool.map(web.get, ["healthz", "metrics"] * 10))
    assert {reply.status_code for reply in replies} == {503}
    assert max(reply.elapsed for reply in replies).total_seconds() < 20  # in turn, they take 40 s


def test_term_ends_the_server_in_spite_of_an_open_stream(site):
    with Web(site) as web, web.stream("GET", "api/events") as stream:
        following = events(stream)
        next(following)
        web.process.terminate()
        assert web.process.wait(30) == 0


def test_the_daemon_reports_a_port_in_use_and_takes_its_server_with_it(site):
    def problems():
        return site.json("status", status=None)["problems"]

    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        site.start("--web-listen", listen)
        wait_for(lambda: f"cannot listen on {listen}" in str(problems()))
        assert "in use" in site.cli("web", "--listen", listen, status=1).stderr
    wait_for(lambda: not problems())
    assert httpx.get(f"http://{listen}/healthz", trust_env=False, timeout=60).status_code == 200
    site.stop(signal.SIGKILL)
    wait_for(lambda: not site.pids("web"))


def test_missing_extras_are_named(site):
    hide = "import sys; sys.modules['fastapi'] = sys.modules['opentelemetry'] = None"
    (site.root / "sitecustomize.py").write_text(hide)
    site.env["PYTHONPATH"] = f"{site.root}:{site.env.get('PYTHONPATH', '')}"
    assert "jobctl[web]" in site.cli("web", "--listen", "127.0.0.1:0", status=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as unused:
        site.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{unused.getsockname()[1]}"
        site.start("--web-listen", "127.0.0.1:0")
        for extra in "jobctl[web]", "jobctl[otel]":
            wait_for(lambda extra=extra: extra in site.cli("status", status=None).stdout)
