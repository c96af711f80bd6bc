import { request, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital, counted } from "../lib/format.js";
import { empty, heading, here, pager, runTable } from "../lib/widgets.js";

const STATES = ["running", "queued", "held", "succeeded", "failed", "cancelled", "skipped"];
const FILTERS = ["job", "state", "queue", "parent", "until", "before"];

function onchange({ target }) {
  location.hash = here({ [target.name]: target.value, before: "" });
}

const filters = ({ job, state, queue, parent, until }) =>
  h("div.filters", {},
    h("input", { type: "search", name: "job", value: job, onchange, placeholder: "Job id", "aria-label": "Job id" }),
    h("input", { type: "search", name: "queue", value: queue, onchange, placeholder: "Queue", "aria-label": "Queue" }),
    h("select", { name: "state", onchange, "aria-label": "State" },
      h("option", { value: "" }, "Any state"),
      STATES.map((value) => h("option", { value, selected: value === state }, capital(value)))),
    h("label.muted", {}, "Before ", h("input", { type: "datetime-local", name: "until", value: until, onchange })),
    parent && h("a.button", { href: here({ parent: "" }), title: "Remove this filter" }, `children of #${parent} ×`));

async function load(given) {
  const until = given.until && new Date(given.until).toJSON();
  try {
    const { body, headers } = await request("GET", withQuery("api/runs", { ...given, until }));
    return { runs: body, hasMore: headers.has("Link") };
  } catch (error) {
    if (error.status !== 404 && error.status !== 422) throw error;
    return { runs: [], problem: capital(error.message) }; // the filters stay, to be put right
  }
}

export default () => ({
  title: "Runs",
  async render(query) {
    const given = Object.fromEntries(FILTERS.map((name) => [name, query.get(name)]));
    const { runs, hasMore, problem } = await load(given);
    return [
      heading("Runs", "The newest first"),
      filters(given),
      h("section.card.flush", {},
        runs.length ? runTable(runs) : empty(problem ?? "No run matches."),
        (hasMore || given.before) && pager(counted(runs.length, "run"),
          ["Newest", given.before && here({ before: "" })],
          ["Older", hasMore && here({ before: runs.at(-1).id })])),
    ];
  },
});
