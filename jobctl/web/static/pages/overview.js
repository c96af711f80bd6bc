import { get } from "../lib/api.js";
import { legend, outcomeChart, OUTCOMES, timelineChart } from "../lib/charts.js";
import { h } from "../lib/dom.js";
import { capital, counted, number, remark, successRate, sum } from "../lib/format.js";
import { badge, card, choices, columns, empty, heading, notice, stat, when } from "../lib/widgets.js";

const DAYS = [["", "24h"], ["7", "7d"], ["30", "30d"]];
const HOURS_IN_A_BAR = { 1: 1, 7: 6, 30: 24 };
const MINUTES = [["10", "±10m"], ["", "±1h"], ["720", "±12h"]];

const totalOf = (hours, state) => sum(hours.map((hour) => hour[state]));

function stats({ jobs, failing, runs, outcomes }) {
  const [good, bad] = ["succeeded", "failed"].map((state) => totalOf(outcomes.slice(-24), state));
  return h("div.stats", {},
    stat("Jobs", number(jobs), failing ? `${number(failing)} failing` : "none failing", { href: "#/jobs" }),
    stat("Running", number(runs.running), "right now", { href: "#/runs?state=running" }),
    stat("Queued", number(runs.ready + runs.delayed), `${number(runs.delayed)} for later`, { href: "#/runs?state=queued" }),
    stat("Succeeded", successRate(good, bad), `of ${counted(good + bad, "run")} in 24h`, { href: "#/runs" }));
}

function attention({ failures, failing, broken, runs }) {
  const item = (tone, title, href, note, aside) =>
    h("li", { class: tone }, h("a.name", { href }, title), aside, h("small.muted", {}, note));
  const items = [
    runs.held > 0 && item("held", `${counted(runs.held, "run")} held`, "#/runs?state=held", "Waiting for approval"),
    broken > 0 && item("cancelled", `${counted(broken, "file")} with an error`, "#/jobs?only=broken", "Its changes are not in effect"),
    ...failures.map((run) => item("failed", run.job, `#/runs/${run.id}`, remark(run), when(run.ended_at))),
  ].filter(Boolean);
  const more = failing > failures.length && h("a", { href: "#/jobs?only=failing" }, `All ${number(failing)} failing`);
  return card("Needs attention", more, items.length ? h("ul.items", {}, items) : empty("Nothing does."));
}

export default () => ({
  title: "Overview",
  async render(query) {
    const days = Object.hasOwn(HOURS_IN_A_BAR, query.get("days")) ? query.get("days") : 1;
    const [all, timeline] = await Promise.all([
      get("api/overview", { hours: 24 * days }),
      get("api/timeline", { minutes: query.get("minutes") }),
    ]);
    return [
      heading("Overview", null, all.healthy ? badge("succeeded", "Healthy") : badge("failed", "Unhealthy")),
      all.problems.map((problem) => notice("failed", capital(problem))),
      stats(all),
      columns(
        card("Outcomes", choices(query, "days", "Period", DAYS),
          outcomeChart(all.outcomes, HOURS_IN_A_BAR[days]),
          legend(OUTCOMES.map((state) => [state, `${number(totalOf(all.outcomes, state))} ${state}`]))),
        attention(all)),
      card("Timeline", choices(query, "minutes", "Reach", MINUTES),
        timeline.lanes.length ? timelineChart(timeline) : empty("Nothing ran or is due in this period.")),
    ];
  },
});
