"""The REST API, against a real server and daemon."""

import json
import time
from datetime import UTC, datetime
from urllib.parse import quote

from harness import until_released, wait_for
from web_server import Web, events

MODULE = """
    from jobctl import job

    @job
    def add(a: int, b: int = 0):
        return a + b

    @job(retries=1, backoff=0)
    def broken(ctx):
        ctx.client.run("add", {"a": 1})
        raise KeyError("no such thing")

    @job
    def odd():
        yield "\\ud800"
        return "\\ud800"
"""


def test_runs_are_triggered_inspected_and_rerun(either_site):
    site = either_site
    site.write("tasks.py", MODULE)
    with Web(site, daemon=True) as web:
        wait_for(lambda: len(web.json("api/jobs")) == 3)
        reply = web.post("api/jobs/add/runs", json={"args": {"a": 1, "b": 2}})
        assert reply.status_code == 201
        site.ended(first := reply.json()["id"])
        run = web.get(reply.url.join(reply.headers["Location"])).json()
        assert (run["state"], run["result"], run["args"]) == ("succeeded", 3, {"a": 1, "b": 2})
        again = web.post(f"api/runs/{first}/rerun").json()["id"]
        assert site.ended(again).result == "3"

        site.ended(failed := web.post("api/jobs/broken/runs").json()["id"])
        run = web.json(f"api/runs/{failed}")
        assert "KeyError" in run["traceback"]
        assert [each["reason"] for each in run["attempts"]] == ["exception"]
        assert [child["job"] for child in run["children"]] == ["add", "add"]
        assert len(web.json("api/runs", parent=failed)) == 2

        overview = web.json("api/overview")
        assert [each["id"] for each in overview["failures"]] == [failed]
        assert sum(hour["succeeded"] for hour in overview["outcomes"]) == 4
        assert [job["id"] for job in web.json("api/jobs", only="failing")] == ["broken"]
        lanes = {lane["job"]: len(lane["runs"]) for lane in web.json("api/timeline")["lanes"]}
        assert lanes == {"add": 4, "broken": 1}
        assert [node["up"] for node in web.json("api/nodes")] == [True]

        site.ended(odd := web.trigger("odd"))
        with web.stream("GET", f"api/runs/{odd}/events") as stream:
            assert [data.get("value") for _, _, data in events(stream)] == ["\ud800", None]
        assert web.get(f"api/runs/{odd}").status_code == 200


def test_waiting_runs_are_changed_approved_and_cancelled(site):
    site.job("deploy", command="true", approval=True, queue="ops")
    with Web(site, daemon=True) as web:
        run = web.trigger("deploy", delay="1h", key="once")
        assert web.trigger("deploy", key="once") == run
        assert web.post("api/queues/ops/pause").status_code == 204
        changed = web.post(
            f"api/runs/{run}/change", json={"at": "2020-01-01T00:00Z", "priority": 7}
        )
        assert (changed.json()["priority"], changed.json()["state"]) == (7, "held")
        assert web.post(f"api/runs/{run}/approve").json()["state"] == "queued"
        assert web.post(f"api/runs/{run}/approve").status_code == 409
        ops = web.json("api/queues")[1]
        assert (ops["name"], ops["paused"], ops["queued"]) == ("ops", True, 1)
        assert web.json(f"api/runs/{run}")["waiting"] == "the queue ops is paused"
        web.post("api/queues/ops/resume")
        assert site.ended(run).state == "succeeded"
        assert web.post(f"api/runs/{run}/change", json={"priority": 1}).status_code == 409
        assert web.post(f"api/runs/{web.trigger('deploy')}/cancel").json()["state"] == "cancelled"
    assert f"POST /api/runs/{run}/approve by 127.0.0.1 with the full token: 200" in site.log


def test_a_saved_job_gets_another_schedule_but_never_another_command(site):
    site.cli("add", "saved", "--cron", "@yearly", "--", "echo hello")
    site.job("written", command="true", cron="@yearly", env={"PASSWORD": "hunter2"})
    with Web(site) as web:
        job = web.put("api/jobs/saved/schedule", json={"every": "15m"}).json()
        assert (job["in_english"], job["keys"]["command"]) == ("every 15m", "echo hello")
        [lane] = [lane for lane in web.json("api/timeline")["lanes"] if lane["job"] == "saved"]
        assert len(lane["coming"]) == 4
        assert web.put("api/jobs/saved/schedule", json={"every": 20}).json()["schedule"] == "20"
        [lane] = [lane for lane in web.json("api/timeline")["lanes"] if lane["job"] == "saved"]
        assert (lane["more_runs"], lane["more_coming"]) == (False, True)
        before = (site.jobs_dir / "saved.toml").read_text()
        for path, body in [
            ("saved/schedule", {"cron": "@daily", "command": "false"}),
            ("saved/schedule", {"cron": '@daily"\ncommand = "false'}),
            ("saved/schedule", {"cron": "@daily", "every": "1h"}),
            ("saved/schedule", {"cron": "\ud800"}),
            ("saved/schedule", {"timezone": "Asia/Tokyo"}),
            ("saved/schedule", {"every": {"command": [None]}}),
            ("written/schedule", {"cron": "@daily"}),
        ]:
            headers = {"Content-Type": "application/json"}
            reply = web.put(f"api/jobs/{path}", content=json.dumps(body), headers=headers)
            assert reply.status_code == 422, body
        assert (site.jobs_dir / "saved.toml").read_text() == before
        assert "hunter2" not in web.get("api/jobs/written").text

        assert web.post("api/jobs/saved/pause", json={"for": "2h"}).json()["paused_until"]
        assert site.listed()["saved"]["paused"]
        assert not web.post("api/jobs/saved/resume").json()["paused"]


def test_jobs_and_runs_come_in_pages(either_site):
    site, odd = either_site, "Ünï 100% ?#&"
    tables = [f'[jobs.j{n:02}]\ncommand = "true"\ntags = ["t{n % 2}"]' for n in range(12)]
    site.write("many.toml", "\n".join(tables))
    with Web(site) as web:
        page = web.get("api/jobs", params={"tag": "t1", "offset": 2, "limit": 3})
        assert [job["id"] for job in page.json()] == ["j05", "j07", "j09"]
        assert page.headers["X-Total-Count"] == "6"

        site.job(odd, command="true")  # there is no daemon to notice it
        assert wait_for(lambda: web.json("api/jobs", search="üNÏ %"))[0]["id"] == odd
        older = [web.trigger(quote(odd)) for _ in range(5)]
        time.sleep(0.05)
        between = datetime.now(UTC).isoformat()
        time.sleep(0.05)
        newer = web.trigger("j00")

        page, seen = web.get("api/runs", params={"job": odd, "state": "queued", "limit": 2}), []
        while seen.append([run["id"] for run in page.json()]) or page.links:
            page = web.get(page.url.join(page.links["next"]["url"]))
        assert seen == [older[:2:-1], older[2:0:-1], older[:1]]
        assert [run["id"] for run in web.json("api/runs", until=between)] == older[::-1]
        assert [run["id"] for run in web.json("api/runs", since=between)] == [newer]
        assert web.json("api/runs", until="2001-01-01") == web.json("api/runs", queue="none") == []


def test_a_stream_resumes_where_it_broke_off(either_site):
    site = either_site
    halves = rf"printf '\303'; {until_released('more')}; printf '\251\n'"
    site.job("talk", command=f"echo one; {until_released()}; {halves}")
    with Web(site, daemon=True) as web:
        with web.stream("GET", "api/events") as stream:
            kind, start, _ = next(events(stream))
        assert kind == "start"
        run = web.trigger("talk")
        with web.stream("GET", f"api/runs/{run}/events") as stream:
            _, cursor, data = next(each for each in events(stream) if each[0] == "output")
        assert data["text"] == "one\n"
        site.release()
        wait_for(lambda: site.output(run) == b"one\n\xc3")
        site.release("more")

        with web.stream("GET", f"api/runs/{run}/events", headers={"Last-Event-ID": cursor}) as rest:
            *before, (kind, _, last) = events(rest)
        assert "".join(data.get("text", "") for _, _, data in before) == "é\n"
        assert (kind, last["state"]) == ("end", "succeeded")
        with web.stream("GET", "api/events", params={"after": start}) as stream:
            data = next(data for kind, _, data in events(stream) if kind == "output")
        assert (data["job"], data["run"], data["text"]) == ("talk", run, "one\n")
        assert web.get(f"api/runs/{run}/log").content == "one\né\n".encode()


def test_bad_input_gets_a_4xx_that_says_why(either_site):
    either_site.write("tasks.py", MODULE)
    trigger, deep = "POST api/jobs/add/runs", "[" * 101 + "]" * 101
    cases = [
        ("GET api/jobs/ad", None, 404, "did you mean 'add'"),
        ("GET api/jobs/%00", None, 404, "no job"),
        ("GET api/runs/7/events", None, 404, "no run 7"),
        ("GET api/runs/99999999999999999999", None, 422, "id"),
        ("GET api/runs?state=lost", None, 422, "state"),
        ("GET api/runs?queue=%00", None, 422, "printable"),
        ("GET api/runs?since=soon", None, 422, "duration"),
        ("GET api/runs?jbo=add", None, 422, "jbo"),
        ("POST api/queues/%00/pause", None, 404, "no queue"),
        (trigger, "{", 422, "not valid JSON"),
        (trigger, '{"args": {"a": "1"}}', 422, "expected int"),
        (trigger, '{"args": {"a": NaN}}', 422, "JSON"),
        (trigger, '{"args": {"a": {"__jobctl_stream__": "a"}}}', 422, "reserved"),
        (trigger, '{"args": {"a": 1}, "command": "false"}', 422, "command"),
        (trigger, '{"args": {"a": 1}, "delay": 1e999}', 422, "delay"),
        (trigger, f'{{"args": {{"a": {deep}}}}}', 422, "limit of 100"),
        (trigger, json.dumps({"args": {"a": "x" * (5 << 20)}}), 422, "4 MiB"),
        (trigger, '{"args": {"a": 1}, "delay": true}', 422, "expected a duration"),
        (trigger, "[" * 1_000_000, 400, "limit of 100"),
        (trigger, b'{"key": "\xff"}', 400, "not valid JSON"),
    ]
    with Web(either_site) as web:
        wait_for(lambda: len(web.json("api/jobs")) == 3)
        for request, body, status, words in cases:
            headers = {"Content-Type": "application/json"}
            reply = web.request(*request.split(), content=body, headers=headers)
            assert reply.status_code == status, (request, reply.text)
            assert words in reply.json()["detail"]
        assert "Content-Type" in web.post("api/jobs/add/runs", data={"a": 1}).json()["detail"]
    assert either_site.runs() == []


def test_replies_have_the_fields_that_the_openapi_document_names(site):
    site.job("hello", command="true", every="1m")
    with Web(site) as web:
        run, document = web.trigger("hello"), web.json("api/openapi.json")
        for name, reply in {
            "Job": web.json("api/jobs", recent=1)[0],
            "JobDetails": web.json("api/jobs/hello"),
            "Run": web.json("api/runs")[0],
            "RunDetails": web.json(f"api/runs/{run}"),
            "Queue": web.json("api/queues")[0],
            "Node": web.json("api/nodes")[0],
            "Overview": web.json("api/overview"),
            "Lane": web.json("api/timeline")["lanes"][0],
        }.items():
            assert reply.keys() == document["components"]["schemas"][name]["properties"].keys()
