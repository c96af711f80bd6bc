import { pauseOrResume } from "../lib/actions.js";
import { get, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { badge, heading, muted, table } from "../lib/widgets.js";

const count = (kind, state) => (queue) =>
  queue[kind] ? h("a", { href: withQuery("#/runs", { queue: queue.name, state }) }, number(queue[kind])) : muted("0");

const limits = ({ concurrency, rate_limit: rate }) =>
  [concurrency && `${number(concurrency)} at once`, rate].filter(Boolean).join(", ") || muted("none");

const FIELDS = [
  ["Queue", (queue) => [h("bdi.name", {}, queue.name), " ", queue.paused && badge("cancelled", "paused")]],
  ["Limits", limits, "wide"],
  ["Running", count("running", "running"), "numeric"],
  ["Ready", count("ready", "queued"), "numeric"],
  ["For later", count("delayed", "queued"), "numeric wide"],
  ["Held", count("held", "held"), "numeric wide"],
  ["Actions", (queue) => pauseOrResume("queues", queue.name, queue.paused), "actions"],
];

export default () => ({
  title: "Queues",
  async render() {
    const queues = await get("api/queues");
    return [
      heading("Queues", counted(queues.length, "queue")),
      h("section.card.flush", {}, table(FIELDS, queues, (queue) => queue.name)),
    ];
  },
});
