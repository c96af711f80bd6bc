// The buttons that change something. A read-only session gets none.

import { get, parseExactly, path, request, session } from "./api.js";
import { ask, field, input, toast } from "./dialog.js";
import { h, stale } from "./dom.js";

function button(text, subject, act, kind) {
  async function onclick({ currentTarget: element }) {
    if (element.ariaBusy) return;
    element.ariaBusy = "true"; // `disabled` would drop the focus
    await Promise.try(act).catch((error) => toast(error.message, "failed"));
    element.ariaBusy = null;
  }
  const attributes = { class: kind, onclick, "aria-label": `${text} ${subject}` };
  return session.canAct && h("button", { ...attributes, "data-key": kind }, text);
}

async function send(method, address, body, message) {
  const { body: reply } = await request(method, address, body);
  toast(message);
  stale();
  return reply;
}

const instant = (local) => (local ? new Date(local).toISOString() : null);
const integer = (text) => (text === "" ? null : Number(text));

function shapeName(shape) {
  if (shape.type === "union") return shape.of.map(shapeName).join(" or ");
  if (shape.type === "choice") return shape.of.map((one) => JSON.stringify(one)).join(" or ");
  return shape.name ?? shape.type;
}

function askToRun({ id, keys, parameters }) {
  const blanks = { str: "", int: 0, float: 0, bool: false, list: [], dict: {}, record: {} };
  const shapes = parameters?.fields ?? {};
  const needed = (parameters?.required ?? []).map((name) => [name, blanks[shapes[name]?.type] ?? null]);
  const draft = JSON.stringify({ ...Object.fromEntries(needed), ...keys.args }, null, 2);
  const takes = Object.entries(shapes).map(([name, shape]) => `${name} (${shapeName(shape)})`);
  const passed = keys.remote ? "The worker gets their values, in order." : "The job gets them as JOBCTL_ARGS.";
  const hint = parameters ? `It takes ${takes.join(", ") || "none"}.` : passed;
  ask(`Run ${id}`, "Run", [
    field("Arguments, as JSON", h("textarea", { name: "args", rows: 6, spellcheck: "false" }, draft), hint),
    h("div.pair", {},
      field("Delay", input("delay", { placeholder: "none, or 10m" })),
      field("Priority", input("priority", { type: "number", placeholder: keys.priority ?? 0 }))),
  ], async ({ args, delay, priority }) => {
    const body = { args: parseExactly(args.trim() || "{}"), delay: delay || null, priority: integer(priority) };
    const run = await send("POST", path`api/jobs/${id}/runs`, body, `Queued a run of ${id}`);
    location.hash = `#/runs/${run.id}`;
  });
}

export const runJob = (job, kind) =>
  job.enabled && button("Run", job.id, async () => askToRun(await get(path`api/jobs/${job.id}`)), kind);

/** `group` is "jobs" or "queues". */
export function pauseOrResume(group, name, isPaused) {
  const [text, verb] = isPaused ? ["Resume", "resume"] : ["Pause", "pause"];
  return button(text, name, () => send("POST", path`api/${group}/${name}/${verb}`, undefined, `${text}d ${name}`));
}

export function reschedule(job) {
  const kinds = { cron: "Cron expression", every: "Interval", at: "Once, at", "": "On demand only" };
  const options = () => Object.entries(kinds).map(([value, text]) =>
    h("option", { value, selected: value === (job.kind ?? "") }, text));
  return job.saved && button("Change schedule", `of ${job.id}`, () =>
    ask(`Schedule of ${job.id}`, "Save", [
      h("div.pair", {},
        field("Kind", h("select", { name: "kind" }, options())),
        field("Time zone", input("timezone", { value: job.timezone }))),
      field("Schedule", input("text", { value: job.schedule, autofocus: true }),
        "Such as 30 2 * * *, or 15m, or 2030-06-01T03:00."),
    ], ({ kind, text, timezone }) => {
      const body = kind ? { [kind]: text, ...(timezone !== job.timezone && { timezone }) } : {};
      return send("PUT", path`api/jobs/${job.id}/schedule`, body, "Saved the schedule");
    }), "schedule");
}

export function ofRun({ id, state, priority, ended_at }) {
  const post = (verb, message) => send("POST", `api/runs/${id}/${verb}`, undefined, message);
  const rerun = async () => (location.hash = `#/runs/${(await post("rerun", "Queued a new run")).id}`);
  const change = () => ask(`Change run #${id}`, "Save", [
    field("Start at", input("at", { type: "datetime-local" }), "Leave it empty to keep the time."),
    field("Priority", input("priority", { type: "number", value: priority }), "Higher goes first."),
  ], (values) => {
    const body = { at: instant(values.at), priority: integer(values.priority) };
    return send("POST", `api/runs/${id}/change`, body, "Changed the run");
  });
  if (ended_at) return button("Rerun", `run ${id}`, rerun, "rerun");
  return [
    state !== "running" && button("Change", `run ${id}`, change),
    button("Cancel", `run ${id}`, () => post("cancel", `Cancelling run #${id}`), "danger"),
    state === "held" && button("Approve", `run ${id}`, () => post("approve", "Approved"), "primary"),
  ];
}
