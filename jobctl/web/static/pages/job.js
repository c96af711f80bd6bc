import { pauseOrResume, reschedule, runJob } from "../lib/actions.js";
import { get, path, withQuery } from "../lib/api.js";
import { durationChart } from "../lib/charts.js";
import { h } from "../lib/dom.js";
import { capital, distance, duration, moment, number, size, successRate, sum, ZONE } from "../lib/format.js";
import { card, columns, empty, facts, heading, muted, notice, runTable, stat } from "../lib/widgets.js";
import { standing, tagLinks } from "./jobs.js";

const SHOWN_ELSEWHERE = ["description", "tags", "cron", "every", "at", "timezone"];
const DURATIONS = ["timeout", "kill_grace", "backoff", "jitter", "keep", "keep_success", "expect_success_every"];

function keyText(name, value) {
  if (DURATIONS.includes(name)) return [value].flat().map(duration).join(", ");
  if (name === "log_limit" || name === "memory_limit") return size(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}

function stats({ totals, next_run, typical_duration, typical_cpu, peak_memory }) {
  const { succeeded = 0, failed = 0 } = totals;
  return h("div.stats", {},
    stat("Next run", next_run ? distance(next_run) : "–", next_run ? moment(next_run) : "none is planned"),
    stat("Succeeded", successRate(succeeded, failed), `${number(failed)} failed of ${number(sum(Object.values(totals)))}`),
    stat("Typical duration", duration(typical_duration), typical_cpu == null ? "" : `${duration(typical_cpu)} of CPU`),
    stat("Peak memory", peak_memory ? size(peak_memory) : "–", peak_memory ? "in recent runs" : "not measured"));
}

const schedule = (job) =>
  card("Schedule", reschedule(job),
    h("p.lead", {}, capital(job.in_english)),
    job.schedule && h("p.muted", {}, job.kind === "cron" && [h("code", {}, job.schedule), " in "], job.timezone),
    h("ol.times", {}, job.next_runs.map((iso) => h("li", {}, moment(iso), muted(distance(iso))))),
    job.next_runs.length > 0 && job.timezone.replace("Etc/", "") !== ZONE && h("small.muted", {}, `Shown in your zone, ${ZONE}.`));

const definition = (job) =>
  card("Definition", null, facts([
    ...Object.entries(job.keys)
      .filter(([name]) => !SHOWN_ELSEWHERE.includes(name))
      .map(([name, value]) => [name, h("code", {}, keyText(name, value).slice(0, 2000))]),
    ["file", h("code", {}, job.source)],
    ["nodes", job.nodes.length > 1 && job.nodes.join(", ")],
  ]));

const lastRuns = (id, runs) =>
  card("Runs", h("a", { href: withQuery("#/runs", { job: id }) }, "All runs"),
    runs.length ? runTable(runs, { withJob: false }) : empty("It has not run yet."));

function unlessMissing(error) {
  if (error.status !== 404) throw error;
}

export default (id) => ({
  title: id,
  async render() {
    const [job, runs] = await Promise.all([
      get(path`api/jobs/${id}`).catch(unlessMissing),
      get("api/runs", { job: id, limit: 10 }),
    ]);
    if (!job) {
      const why = "No file defines this job. It was removed, or it is a type that outside workers execute.";
      return [heading(h("bdi", {}, id), why), lastRuns(id, runs)];
    }
    const top = [
      heading([h("bdi", {}, id), standing(job)], [job.description, tagLinks(job)],
        job.enabled && pauseOrResume("jobs", id, job.paused), runJob(job, "primary")),
      job.error && notice("failed", job.error),
    ];
    if (!job.nodes.length) return [top, definition(job), runs.length > 0 && lastRuns(id, runs)]; // it never loaded
    const timed = job.recent.filter((run) => run.duration != null);
    return [
      top,
      job.paused_until && notice("cancelled", `Paused until ${moment(job.paused_until)}.`),
      stats(job),
      columns([
        card("Duration", null, timed.length ? durationChart(timed) : empty("No run has ended yet.")),
        lastRuns(id, runs),
      ], [schedule(job), definition(job)]),
    ];
  },
});
