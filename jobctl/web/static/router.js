// Chooses the page that the address names, and keeps it up to date.
// A page is a function of an id that gives { title, render(query), drawn?(), close?() }.

import { h, patch } from "./lib/dom.js";
import { empty } from "./lib/widgets.js";
import job from "./pages/job.js";
import jobs from "./pages/jobs.js";
import nodes from "./pages/nodes.js";
import overview from "./pages/overview.js";
import queues from "./pages/queues.js";
import run from "./pages/run.js";
import runs from "./pages/runs.js";

const LISTS = new Map(Object.entries({ "": overview, jobs, runs, queues, nodes }));
const ITEMS = new Map(Object.entries({ jobs: job, runs: run }));
const INTERVAL = 1500;

const root = document.querySelector("#page");
const trouble = document.querySelector("#trouble");
let page, path, timer;
let turn = 0;

const notFound = (message) => [h("h1", {}, "Not found"), h("div.card", {}, empty(message))];
const nowhere = () => ({ title: "Not found", render: () => notFound("There is no such page.") });

async function refresh() {
  clearTimeout(timer);
  if (!page) return;
  const [mine, began] = [++turn, performance.now()];
  let content, problem;
  try {
    content = await page.render(new URLSearchParams(location.hash.split("?")[1]));
  } catch (error) {
    if (error.status === 404 || (error.status === 422 && !root.firstChild)) {
      content = notFound(error.message);
    } else problem = error.message;
  }
  if (mine !== turn) return;
  Object.assign(trouble, { hidden: !problem, textContent: problem ?? "" });
  if (content) {
    patch(root, h("div", {}, content));
    page.drawn?.();
  }
  // A slow answer means a busy server, which an open tab should not make busier.
  const wait = Math.min(Math.max(INTERVAL, 8 * (performance.now() - began)), 15000);
  if (!document.hidden) timer = setTimeout(refresh, wait);
}

function open(section, id) {
  try {
    return ((id ? ITEMS : LISTS).get(section) ?? nowhere)(decodeURIComponent(id ?? ""));
  } catch (error) {
    if (error instanceof URIError) return nowhere();
    throw error;
  }
}

function navigate() {
  const wanted = location.hash.split("?")[0];
  if (wanted !== path) {
    const [, section = "", id] = wanted.split("/");
    leave();
    [page, path] = [open(section, id), wanted];
    document.title = `${page.title} · jobctl`;
    for (const link of document.querySelectorAll("#side nav a")) {
      link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
    }
    document.querySelector("#content").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  refresh();
}

function leave() {
  turn++;
  page?.close?.();
  page = path = undefined;
  root.replaceChildren();
  document.querySelector("dialog")?.close();
}

export function start() {
  addEventListener("hashchange", navigate);
  navigate();
}

export function stop() {
  removeEventListener("hashchange", navigate);
  leave();
}

addEventListener("stale", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
