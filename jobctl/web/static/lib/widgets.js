// The pieces that pages are made of.

import { path, withQuery } from "./api.js";
import { h } from "./dom.js";
import { distance, moment, remark, took } from "./format.js";

export const jobLink = (id) => h("a.name", { href: path`#/jobs/${id}` }, h("bdi", {}, id));
export const runLink = (id) => h("a.id", { href: `#/runs/${id}` }, `#${id}`);
export const badge = (state, text = state) => h("span.badge", { class: state }, text);
export const muted = (...content) => h("span.muted", {}, content);
export const empty = (...content) => h("p.empty", {}, content);
export const notice = (tone, ...content) => h("p.notice", { class: tone }, content);
export const code = (text) => h("pre.code", { tabindex: 0 }, text);

export const when = (iso) =>
  iso ? h("time", { datetime: iso, title: moment(iso) }, distance(iso)) : muted("–");

export const heading = (title, subtitle, ...controls) =>
  h("header.heading", {},
    h("div", {}, h("h1", {}, title), subtitle && h("p.muted", {}, subtitle)),
    h("div.controls", {}, controls));

export const card = (title, aside, ...content) =>
  h("section.card", { "data-key": title }, h("header", {}, h("h2", {}, title), aside), content);

export const columns = (main, side) =>
  h("div.columns", {}, h("div.stack", {}, main), h("div.stack", {}, side));

export const stat = (label, value, note, { href, tone } = {}) =>
  h(href ? "a.stat.card" : "div.stat.card", { href, class: tone },
    muted(label), h("strong", {}, value), h("small.muted", {}, note));

/** Names and values. Those with no value are left out. */
export const facts = (pairs) =>
  h("dl.facts", {}, pairs
    .filter(([, value]) => value || value === 0)
    .map(([name, value]) => h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, value))));

/** Each column is [heading, cell(row), classes]. */
export const table = (fields, rows, keyOf) =>
  h("div.scroller", {}, h("table", {},
    h("thead", {}, h("tr", {}, fields.map(([name, , kind]) => h("th", { class: kind }, name)))),
    h("tbody", {}, rows.map((row) =>
      h("tr", { "data-key": keyOf(row) },
        fields.map(([, cell, kind]) => h("td", { class: kind }, cell(row))))))));

export const runTable = (runs, { withJob = true } = {}) =>
  table([
    ["Run", (run) => runLink(run.id), withJob ? "tight" : null],
    withJob && ["Job", (run) => jobLink(run.job), "clipped"],
    ["State", (run) => badge(run.state), "tight"],
    ["When", (run) => when(run.started_at ?? run.scheduled_at), "tight"],
    ["Took", took, "tight numeric wide"],
    ["Note", (run) => muted(remark(run)), "clipped wide"],
  ].filter(Boolean), runs, (run) => run.id);

/** This page's address with some of its query changed. */
export function here(changes) {
  const [address, query] = location.hash.split("?");
  const values = { ...Object.fromEntries(new URLSearchParams(query)), ...changes };
  return withQuery(address || "#/", values);
}

/** Links of which one is chosen: { value: text }. The value "" is the default. */
export const choices = (query, name, label, options, reset = {}) =>
  h("nav.choices", { "aria-label": label }, options.map(([value, text]) =>
    h("a", {
      href: here({ ...reset, [name]: value }),
      "aria-current": (query.get(name) ?? "") === value && "true",
    }, text)));

export const pager = (text, ...links) =>
  h("footer.pager", {}, muted(text), h("div.controls", {}, links.map(([label, href]) =>
    h("a.button", { href: href || null, "aria-disabled": !href && "true" }, label))));
