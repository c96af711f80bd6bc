// Numbers, durations and times in words. Times are shown in the browser's zone.

export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Rounded down, so that 100% means no failure. */
export const successRate = (good, bad) =>
  good + bad ? `${Math.floor((1000 * good) / (good + bad)) / 10}%` : "–";

export const ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

export function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 9.95) return `${+seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  const place = UNITS.findIndex(([, size]) => whole >= size);
  const [[unit, size], [lesser, lesserSize] = []] = UNITS.slice(place);
  const rest = Math.floor((whole % size) / lesserSize);
  return `${Math.floor(whole / size)}${unit}${rest ? ` ${rest}${lesser}` : ""}`;
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 3);
  return `${+(bytes / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

export const secondsSince = (iso) => (Date.now() - new Date(iso)) / 1000;

export function distance(iso) {
  const ago = secondsSince(iso);
  const step = Math.abs(ago) < 60 ? 1 : 60;
  const span = Math.round(Math.abs(ago) / step) * step;
  return !span ? "now" : ago > 0 ? `${duration(span)} ago` : `in ${duration(span)}`;
}

function formatter(options) {
  const { format } = new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
  return (time) => format(new Date(time));
}

const TIME = { hour: "2-digit", minute: "2-digit" };
const DAY = { month: "short", day: "numeric" };
export const clock = formatter(TIME);
export const day = formatter(DAY);
const nearMoment = formatter({ weekday: "short", ...DAY, ...TIME, second: "2-digit" });
const farMoment = formatter({ year: "numeric", ...DAY, ...TIME, second: "2-digit" });

export const moment = (time) =>
  (new Date(time).getFullYear() === new Date().getFullYear() ? nearMoment : farMoment)(time);

export const took = (run) =>
  duration(run.state === "running" ? Math.max(1, Math.round(secondsSince(run.started_at))) : run.duration);

/** The one thing worth knowing about a run, beyond its state. */
export function remark(run) {
  const progress = run.progress == null ? "" : `${Math.round(run.progress * 100)}%`;
  const main = {
    skipped: run.count > 1 ? `${run.reason}, ${counted(run.count, "slot")}` : run.reason,
    failed: run.error?.split("\n")[0] ?? run.reason,
    running: `${progress} ${run.progress_message ?? ""}`.trim(),
    held: "needs approval",
    queued: run.due_at && `due ${distance(run.due_at)}`,
    cancelled: run.reason,
  }[run.state];
  const origin = { catch_up: "catch-up", hook: "hook" }[run.origin];
  return [main, origin, run.attempt > 1 && `attempt ${run.attempt}`].filter(Boolean).join(" · ");
}
