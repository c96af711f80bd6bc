"""The pages, in real Chromium."""

import contextlib
from urllib.parse import quote

import pytest
from browser import Browser
from harness import until_released, wait_for
from selenium.webdriver import Keys
from web_server import READ_TOKEN, TOKEN, Web


@pytest.fixture(scope="module")
def chromium():
    with contextlib.closing(Browser()) as browser:
        yield browser


@pytest.fixture
def browser(chromium, new_site):
    chromium.resize(1280, 900)
    yield chromium
    chromium.driver.get("about:blank")
    assert chromium.errors() == []


def test_log_in_trigger_watch_the_log_grow_cancel_and_log_out(site, browser):
    second = r"printf '\033[32msecond\033[0m\n'; jobctl progress 0.5"
    site.job("talk", command=f"echo first $JOBCTL_ARG_N; {until_released()}; {second}; sleep 600")
    with Web(site, daemon=True) as web:
        browser.driver.get(web.url)
    browser.fill("#login input", "guess\n")
    browser.find("[role=alert]", "wrong")
    browser.fill("#login input", f"{TOKEN}\n")
    browser.find(".badge", "Healthy")

    browser.click("#side a", "Jobs")
    browser.click("td a", "talk")
    browser.click("button.primary", "Run")
    browser.fill("textarea", "[1]")
    browser.click("dialog button", "Run")
    browser.find("dialog [role=alert]", "args")
    browser.fill("textarea", '{"n": 12345678901234567890}')
    browser.click("dialog button", "Run")
    browser.find(".log", "first 12345678901234567890")
    assert "second" not in browser.texts(".log")[0]
    site.release()
    browser.find(".log .ansi-2", "second")
    browser.find(".progress", "50%")

    browser.click("button", "Cancel")
    browser.find("h1 .badge", "cancelled")
    assert [run.state for run in site.runs()] == ["cancelled"]
    assert browser.texts(".log")[0].split() == ["first", "12345678901234567890", "second"]

    browser.driver.refresh()
    browser.click("#logout")
    browser.find("#login input")
    browser.driver.refresh()
    browser.find("#login input")


def test_every_action_has_a_button_also_under_a_prefix(site, browser):
    site.cli("add", "saved", "--cron", "@yearly", "--", "true")
    site.job("deploy", command="true", approval=True)
    with Web(site, "--public-url", "http://127.0.0.1/cron") as web:
        browser.log_in(f"{web.url}#/jobs/saved", TOKEN)
        run = web.trigger("deploy")
    browser.click("button", "Change schedule")
    browser.fill("dialog [name=text]", "30 2 * * *\n")
    browser.find(".lead", "02:30")
    browser.click("button", "Pause")
    browser.click("button", "Resume")
    browser.find("h1 .badge", "no runs")

    browser.go("/queues")
    browser.click("td button", "Pause")
    browser.find("td .badge", "paused")

    browser.go(f"/runs/{run}")
    browser.click("button", "Change")
    browser.fill("dialog [name=priority]", "9\n")
    wait_for(lambda: site.run(run).priority == 9 and not browser.texts("dialog"))
    browser.click("button", "Approve")
    browser.find("h1 .badge", "queued")
    browser.find(".notice", "the queue default is paused")
    browser.click("button", "Cancel")
    browser.click("button", "Rerun")
    browser.find("h1", f"#{run + 1}")

    (site.jobs_dir / "deploy.toml").unlink()  # as for a type that was only ever pushed
    browser.click("h1 a", "deploy")
    browser.find(".heading", "No file defines")
    browser.find("td a", f"#{run}")


def test_users_text_stays_text_and_fits_a_phone(site, browser):
    markup = "<img src=x onerror=alert(1)> 50%?#&" + "w" * 60
    site.job(markup, command=["sh", "-c", 'echo "$0"; exit 1', markup], every="1d", queue=markup)
    site.job("other", command="true", description=markup, tags=[markup])
    with Web(site, daemon=True) as web:
        run = site.ended(web.trigger(quote(markup), args={"text": markup}))
        browser.resize(360, 740)
        browser.log_in(web.url, READ_TOKEN)
    for address, place in {
        "/": ".timeline",
        "/jobs": "td small",
        f"/jobs/{quote(markup)}": ".facts",
        "/runs": "td",
        f"/runs/{run.id}": ".log",
        "/queues": "td",
        f"/jobs/{quote(markup)}!": ".empty",
    }.items():
        browser.go(address)
        browser.find(place, markup)
        assert browser.texts("#page img, #page button") == []
        page = "document.documentElement"
        assert browser.script(f"return {page}.scrollWidth <= {page}.clientWidth"), address
    loaded = browser.script("return performance.getEntriesByType('resource').map(e => e.name)")
    assert all(address.startswith(web.url) for address in loaded)


def test_lists_update_live_page_and_keep_the_keyboards_place(site, browser):
    site.write("many.toml", "".join(f'[jobs.j{n:02}]\ncommand = "true"\n' for n in range(60)))
    with Web(site) as web:
        browser.log_in(f"{web.url}#/jobs", TOKEN)
        browser.click("a", "Next")
        browser.find(".pager", "60 of 60")
        browser.press("/j07")
        wait_for(lambda: browser.texts("td a.name") == ["j07"])
        browser.press(Keys.TAB * 6 + Keys.ENTER)  # past the five filters
        browser.find("h1", "j07")

        first = web.trigger("j07")
        browser.go("/runs?state=queued")
        browser.find("h1", "Runs")
        browser.script("arguments[0].focus()", browser.find("td a", f"#{first}"))
        browser.find("td a", f"#{web.trigger('j08')}")
        browser.press(Keys.ENTER)
        browser.find("h1", f"#{first}")

        browser.go("/nodes")
        browser.find("td .badge", "down")
        background = "return getComputedStyle(document.body).backgroundColor"
        before = browser.script(background)
        browser.click("#theme")
        assert browser.script(background) != before
        web.process.kill()
        browser.find("#trouble", "cannot be reached")
