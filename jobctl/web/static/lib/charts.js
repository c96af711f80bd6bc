// Charts, made of plain elements so that they follow the theme and the width of the screen.

import { h } from "./dom.js";
import { clock, counted, day, duration, moment, number, sum } from "./format.js";
import { jobLink } from "./widgets.js";

export const OUTCOMES = ["succeeded", "failed", "cancelled", "skipped"];

const MOST_DOTS = 40; // more would run into each other

const percent = (fraction) => `${(100 * fraction).toFixed(2)}%`;
const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;

/** A round number at or above the value, whose half is round too. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

const frame = (label, top, format, bars, ticks) =>
  h("figure.chart", { "aria-label": label },
    h("div.scale", {}, [top, top / 2].map((value) => h("span", {}, format(value))), h("span", {}, "0")),
    h("div.bars", {}, bars),
    h("div.ticks", {}, ticks.map((tick) => h("span", {}, tick))));

export const legend = (entries) =>
  h("div.legend", {}, entries.map(([state, text]) => h("span", { class: state }, text)));

/** `hours` are rows of counts, of which `span` make a bar. */
export function outcomeChart(hours, span) {
  const groups = Object.values(Object.groupBy(hours, (_, place) => Math.floor(place / span)));
  const counts = groups.map((group) => OUTCOMES.map((state) => sum(group.map((hour) => hour[state]))));
  const top = ceiling(Math.max(4, ...counts.map(sum)));
  const bars = counts.map((bar, place) => {
    const words = OUTCOMES.flatMap((state, at) => (bar[at] ? `${number(bar[at])} ${state}` : []));
    const title = `From ${moment(groups[place][0].hour)}\n${words.join(", ") || "no runs"}`;
    return h("div.bar", { title, role: "img" }, OUTCOMES.map((state, at) =>
      bar[at] > 0 && h("i", { class: state, style: `height:${percent(bar[at] / top)}` })));
  });
  const ticks = [0, 1, 2, 3].map((quarter) => hours[(quarter * hours.length) / 4].hour);
  return frame("Runs by outcome", top, compact, bars, [...ticks.map(span > 1 ? day : clock), "now"]);
}

export function durationChart(runs) {
  const longest = Math.max(0.002, ...runs.map((run) => run.duration));
  const unit = [3600, 60].find((size) => longest > size) ?? 1;
  const top = ceiling(longest / unit) * unit;
  const bars = runs.map((run) =>
    h("a.bar", { href: `#/runs/${run.id}`, tabindex: -1, title: `#${run.id} ${run.state} in ${duration(run.duration)}` },
      h("i", { class: run.state, style: `height:${percent(run.duration / top)}` })));
  return frame(`Durations of the last ${counted(runs.length, "run")}`, top, duration, bars, ["older", "newer"]);
}

export const strip = (runs) =>
  h("span.strip", { role: "img", "aria-label": runs.map((run) => run.state).join(", ") || "no runs" },
    runs.map((run) => h("i", { class: run.state, title: `#${run.id} ${run.state}, ${moment(run.started_at)}` })));

export function timelineChart({ start, end, lanes }) {
  const [from, length] = [+new Date(start), new Date(end) - new Date(start)];
  const place = (iso) => (iso ? Math.max(0, (new Date(iso) - from) / length) : 0.5);
  const mark = (run) => h("a.mark", {
    class: run.state,
    href: `#/runs/${run.id}`,
    tabindex: -1,
    title: `#${run.id} ${run.state}, ${moment(run.started_at)}`,
    style: `--from:${percent(place(run.started_at))};--to:${percent(place(run.ended_at))}`,
  });
  const slot = (iso) => h("i.mark.coming", { title: moment(iso), style: `left:${percent(place(iso))}` });
  const stretch = (left, right, title) =>
    h("i.stretch", { title, style: `left:${percent(left)};right:${percent(1 - right)}` });
  const past = ({ runs, more_runs: more }) =>
    [more && stretch(0, place(runs[0].started_at), "There may be more runs than are drawn"), runs.map(mark)];
  const future = ({ coming, more_coming: more }) => coming.length <= MOST_DOTS
    ? coming.map(slot)
    : stretch(place(coming[0]), more ? 1 : place(coming.at(-1)), `${more ? "Over " : ""}${counted(coming.length, "run")} to come`);
  const ticks = [0, 1, 2, 3, 4].map((at) => (at === 2 ? "now" : clock(from + (at * length) / 4)));
  return h("figure.timeline", { "aria-label": "Recent and coming runs" },
    lanes.map((lane) => h("div.lane", { "data-key": lane.job },
      jobLink(lane.job), h("div.track", {}, past(lane), future(lane)))),
    h("div.ticks", {}, ticks.map((tick) => h("span", {}, tick))));
}
