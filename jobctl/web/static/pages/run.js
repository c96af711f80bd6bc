import { ofRun } from "../lib/actions.js";
import { get, path, signed } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, duration, moment, number, remark, size, took } from "../lib/format.js";
import { Log } from "../lib/log.js";
import { badge, card, code, columns, facts, heading, jobLink, muted, notice, runLink } from "../lib/widgets.js";

const LONGEST_JSON = 50_000;
const ORIGINS = { schedule: "its schedule", catch_up: "catch-up", call: "a call", hook: "a hook" };

function json(title, value) {
  const text = JSON.stringify(value, null, 2);
  const cut = text.length > LONGEST_JSON && muted("The start; the API has all of it");
  return card(title, cut, code(text.slice(0, LONGEST_JSON)));
}

const progress = ({ progress: value, progress_message: message }) =>
  h("div.progress.card", {},
    h("strong", {}, `${Math.round(value * 100)}%`), muted(message),
    h("progress", { value, "aria-label": "Progress" }));

const details = (run) =>
  card("Details", null, facts([
    ["Started by", [ORIGINS[run.origin] ?? run.origin, run.parent && [" of ", runLink(run.parent)]]],
    ["Scheduled", moment(run.scheduled_at)],
    ["Last slot", run.last_slot && moment(run.last_slot)],
    ["Due", run.due_at && moment(run.due_at)],
    ["Expires", run.expires_at && moment(run.expires_at)],
    ["Started", run.started_at && moment(run.started_at)],
    ["Ended", run.ended_at && moment(run.ended_at)],
    ["Duration", run.started_at && took(run)],
    ["Reason", run.reason],
    ["Exit code", run.exit_code],
    ["Attempt", run.attempt],
    ["CPU", run.cpu && duration(run.cpu)],
    ["Memory", run.memory && size(run.memory)],
    ["Queue", run.queue],
    ["Priority", run.priority],
    ["Key", run.key],
    ["Node", run.node],
    ["Rerun as", run.rerun_as && runLink(run.rerun_as)],
  ]));

const attempt = (each) =>
  h("details", { "data-key": each.attempt },
    h("summary", {}, h("strong", {}, `Attempt ${each.attempt}`), badge("failed", each.reason), muted(moment(each.ended_at))),
    code(each.traceback ?? each.error ?? each.reason));

const tree = ({ id, children, more_children: more }) =>
  children.length + more > 0 && h("ul.tree", {},
    children.map((child) => h("li", { "data-key": child.id },
      h("div", {}, runLink(child.id), jobLink(child.job), badge(child.state), muted(child.started_at && took(child))),
      tree(child))),
    more > 0 && h("li", {}, h("div", {}, h("a", { href: `#/runs?parent=${id}` }, `and ${number(more)} more`))));

export default function (id) {
  const log = new Log(encodeURIComponent(id));
  return {
    title: `Run #${id}`,
    close: () => log.close(),
    drawn() {
      const place = document.querySelector("#log");
      if (!place) return;
      if (!place.firstChild) place.append(log.element);
      log.connect();
    },
    async render() {
      const run = await get(path`api/runs/${id}`);
      const note = run.state === "failed" ? notice("failed", run.error?.slice(0, 2000) ?? run.reason) : null;
      const whole = { href: signed(`api/runs/${run.id}/log`), download: `run-${run.id}.log` };
      return [
        heading([jobLink(run.job), muted(`#${run.id}`), badge(run.state)],
          ["succeeded", "cancelled", "skipped"].includes(run.state) && remark(run), ofRun(run)),
        note,
        run.waiting && notice(run.state, `Waiting: ${run.waiting}.`),
        run.state === "running" && run.progress != null && progress(run),
        columns([
          card("Output", h("a", whole, "Download all"), h("div", { id: "log", "data-own": true })),
          run.traceback && card("Traceback", null, code(run.traceback)),
          run.attempts.length > 0 && card("Earlier attempts", muted(counted(run.attempts.length, "attempt")), run.attempts.slice(-50).map(attempt)),
          run.children.length > 0 && card("Child runs", null, tree(run)),
        ], [
          details(run),
          JSON.stringify(run.args) !== "{}" && json("Arguments", run.args),
          run.result !== null && json("Result", run.result),
        ]),
      ];
    },
  };
}
