import { pauseOrResume, runJob } from "../lib/actions.js";
import { request, withQuery } from "../lib/api.js";
import { strip } from "../lib/charts.js";
import { h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { badge, choices, empty, heading, here, jobLink, muted, pager, table, when } from "../lib/widgets.js";

const PAGE = 50;
const ONLY = [["", "All"], ["running", "Running"], ["failing", "Failing"], ["paused", "Paused"], ["broken", "Broken"]];

export const tagLinks = (job) =>
  job.tags.map((tag) => h("a.tag", { href: withQuery("#/jobs", { tag }) }, tag));

export function standing(job) {
  if (job.error) return badge("failed", "broken");
  if (!job.enabled) return badge("skipped", "disabled");
  if (job.paused) return badge("cancelled", "paused");
  return job.last_state ? badge(job.last_state) : badge("skipped", "no runs");
}

function schedule({ kind, schedule: text, enabled }) {
  if (!text) return muted(enabled ? "on demand" : "–");
  return h("code", {}, kind === "cron" ? text : `${kind} ${text}`);
}

const FIELDS = [
  ["Job", (job) => [jobLink(job.id), tagLinks(job), h("small.muted", {}, job.error ?? job.description)], "titled"],
  ["State", standing, "tight"],
  ["Schedule", schedule, "tight wide"],
  ["Next run", (job) => when(job.next_run), "tight"],
  ["Last runs", (job) => strip(job.recent), "tight widest"],
  ["Actions", (job) => job.enabled && [pauseOrResume("jobs", job.id, job.paused), runJob(job, "run")], "actions wide"],
];

export default function () {
  let typing;
  function oninput({ target }) {
    clearTimeout(typing);
    typing = setTimeout(() => location.replace(here({ search: target.value, offset: "" })), 150);
  }

  return {
    title: "Jobs",
    close: () => clearTimeout(typing),
    async render(query) {
      const [search, tag, only] = ["search", "tag", "only"].map((name) => query.get(name));
      const offset = Number(query.get("offset"));
      const address = withQuery("api/jobs", { search, tag, only, offset, limit: PAGE, recent: 12 });
      const { body: jobs, headers } = await request("GET", address);
      const total = Number(headers.get("X-Total-Count"));
      const nothing = search || tag || only || offset
        ? empty("No job matches.")
        : empty("No jobs yet. Try ", h("code", {}, "jobctl add --every 1m -- date"));
      return [
        heading("Jobs", counted(total, "job")),
        h("div.filters", {},
          h("input", { type: "search", value: search, oninput, maxlength: 200, placeholder: "Search jobs", "aria-label": "Search jobs" }),
          choices(query, "only", "Show", ONLY, { offset: "" }),
          tag && h("a.button", { href: here({ tag: "", offset: "" }), title: "Remove this filter" }, `tag: ${tag} ×`)),
        h("section.card.flush", {},
          jobs.length ? table(FIELDS, jobs, (job) => job.id) : nothing,
          total > PAGE && pager(`${number(offset + 1)}–${number(offset + jobs.length)} of ${number(total)}`,
            ["Previous", offset && here({ offset: Math.max(0, offset - PAGE) })],
            ["Next", offset + PAGE < total && here({ offset: offset + PAGE })])),
      ];
    },
  };
}
