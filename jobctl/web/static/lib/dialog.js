// Forms in a dialog, and short messages about what was done.

import { h } from "./dom.js";

export function toast(text, tone = "succeeded") {
  const element = h("p.toast", { class: tone }, text);
  document.querySelector("#toasts").append(element);
  setTimeout(() => element.remove(), tone === "failed" ? 10000 : 4000);
}

export const field = (label, control, hint) =>
  h("label.field", {}, label, control, hint && h("small.muted", {}, hint));

export const input = (name, attributes) => h("input", { name, autocomplete: "off", ...attributes });

/** Stays open, with the reason, for as long as `submit(values)` throws. */
export function ask(title, verb, fields, submit) {
  const problem = h("p.notice.failed", { role: "alert", hidden: true });
  const confirm = h("button.primary", {}, verb);
  const close = h("button", { type: "button", onclick: () => dialog.close() }, "Close");

  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.ariaBusy) return;
    confirm.ariaBusy = "true";
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    } catch (error) {
      Object.assign(problem, { textContent: error.message, hidden: false });
    }
    confirm.ariaBusy = null;
  }

  const dialog = h("dialog.card", { "aria-label": title, onclose: () => dialog.remove() },
    h("form", { onsubmit }, h("h2", {}, title), fields, problem, h("div.controls", {}, close, confirm)));
  document.body.append(dialog);
  dialog.showModal();
}
