// Logging in and out, and the controls that are on every page.

import { logIn, logOut, request, session } from "./lib/api.js";
import * as router from "./router.js";

const $ = (selector) => document.querySelector(selector);

function show(role) {
  session.canAct = role === "full";
  $("#login").hidden = Boolean(role);
  $("#app").hidden = !role;
  $("#read-only").hidden = role !== "read";
  if (role) return router.start();
  router.stop();
  document.title = "Log in · jobctl";
  $("#login input").focus();
}

$("#login form").onsubmit = async (event) => {
  event.preventDefault();
  const problem = $("#login [role=alert]");
  try {
    show(await logIn(event.target.token.value));
    event.target.reset();
    problem.hidden = true;
  } catch (error) {
    Object.assign(problem, { textContent: error.message, hidden: false });
  }
};

$("#logout").onclick = () => logOut().finally(() => show(null));
$("#skip").onclick = () => $("#content").focus();

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("jobctl-theme") ?? "";
$("#theme").onclick = () => {
  // A second click goes back to following the system.
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  root.style.colorScheme = root.style.colorScheme === other ? "" : other;
  localStorage.setItem("jobctl-theme", root.style.colorScheme);
};

addEventListener("keydown", (event) => {
  const search = $("#page [type=search]");
  if (event.key === "/" && search && !event.target.closest("input, textarea, select, dialog")) {
    event.preventDefault();
    search.focus();
  }
});

session.onEnd = () => $("#app").hidden || show(null);
request("GET", "session").then(({ body }) => show(body.role), () => show(null));
