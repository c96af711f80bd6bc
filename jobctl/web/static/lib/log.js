// A run's output, live. It keeps to the end unless the reader has scrolled away.

import { signed } from "./api.js";
import { h, stale } from "./dom.js";
import { moment } from "./format.js";
import { Painter } from "./terminal.js";

const TAIL = 2000;
const MOST_CHARACTERS = 250_000;
const MOST_PIECES = 4000;

export class Log {
  element = h("pre.log", { tabindex: 0, role: "log", "aria-live": "off", "aria-label": "Output" });
  #pending = [];
  #painters = {};
  #characters = 0;
  #lines = 0;
  #rest = 0;
  #listening = new AbortController();
  #hasEnded = false;
  #run;
  #source;
  #cursor;

  constructor(run) {
    this.#run = run;
    // A browser allows six connections to a server, so a hidden tab gives its own back.
    const follow = () => (document.hidden ? this.#source?.close() : this.connect());
    document.addEventListener("visibilitychange", follow, { signal: this.#listening.signal });
  }

  /** Also after a refusal, which is the one thing that EventSource does not retry. */
  connect() {
    const isOpen = this.#source && this.#source.readyState !== EventSource.CLOSED;
    if (isOpen || this.#hasEnded || document.hidden) return;
    this.#source = new EventSource(signed(`api/runs/${this.#run}/events`, { tail: TAIL, after: this.#cursor }));
    const on = (kind, handle) => this.#source.addEventListener(kind, (event) => {
      this.#cursor = event.lastEventId || this.#cursor;
      handle(JSON.parse(event.data));
    });
    on("output", ({ stream, text, at }) => this.#add(stream, text, at));
    on("value", ({ value, at }) => this.#add("value", `${JSON.stringify(value).slice(0, 2000)}\n`, at));
    on("attempt", ({ attempt, reason, error, at }) => {
      this.#painters = {};
      this.#add("divider", `Attempt ${attempt} failed: ${error?.split("\n")[0] ?? reason}\n`, at);
    });
    on("end", () => {
      this.close();
      this.element.classList.add("ended");
      stale();
    });
  }

  #add(kind, text, at) {
    this.#lines += text.split("\n").length - 1;
    if (this.#pending.push({ kind, text, at }) === 1) setTimeout(() => this.#draw(), this.#rest);
  }

  #draw() {
    const [{ element }, began] = [this, performance.now()];
    const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 40;
    let room = MOST_CHARACTERS;
    const first = this.#pending.findLastIndex(({ text }) => (room -= text.length) < 0);
    for (const { kind, text, at } of this.#pending.splice(0).slice(Math.max(0, first))) {
      const nodes = (this.#painters[kind] ??= new Painter()).paint(text.slice(-MOST_CHARACTERS));
      const piece = h("span", { class: kind, title: moment(at) }, nodes.slice(-MOST_PIECES));
      element.append(piece);
      this.#characters += piece.textContent.length;
    }
    let pieces = element.childElementCount;
    if (this.#lines >= TAIL || this.#characters > MOST_CHARACTERS) element.classList.add("cut");
    while (pieces-- > MOST_PIECES || this.#characters > MOST_CHARACTERS) {
      this.#characters -= element.firstChild.textContent.length;
      element.firstChild.remove();
    }
    if (isAtEnd) element.scrollTop = element.scrollHeight;
    this.#rest = 2 * (performance.now() - began); // a flood of output must not freeze the page
  }

  close() {
    this.#hasEnded = true;
    this.#source?.close();
    this.#listening.abort();
  }
}
