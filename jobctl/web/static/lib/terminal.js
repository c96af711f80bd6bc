// Output as a terminal would show it: colours are kept, and other escapes are dropped.

import { h } from "./dom.js";

const ESCAPE = /\x1b(?:\[([\d;:?]*)([@-~])|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[()][\dA-Z])?/g;
const UNFINISHED = /(?:\x1b(?:\[[\d;:?]{0,40})?|\r)$/;

/** One for each stream, since a colour lasts from one piece of output to the next. */
export class Painter {
  #colour = null;
  #isBold = false;
  #held = "";

  #select(codes) {
    while (codes.length) {
      const code = codes.shift();
      if (code === 0 || code === 39) this.#colour = null;
      if (code === 0 || code === 1 || code === 22) this.#isBold = code === 1;
      if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97)) this.#colour = code % 10;
      if (code === 38 || code === 48) codes.splice(0, codes[0] === 5 ? 2 : 4);
    }
  }

  #span(text) {
    const classes = [this.#colour !== null && `ansi-${this.#colour}`, this.#isBold && "bold"];
    return classes.some(Boolean) ? h("span", { class: classes.filter(Boolean).join(" ") }, text) : text;
  }

  paint(piece) {
    let text = this.#held + piece;
    this.#held = text.slice(-50).match(UNFINISHED)?.[0] ?? "";
    text = text.slice(0, text.length - this.#held.length).replace(/\r\n?/g, "\n");
    const nodes = [];
    let done = 0;
    for (const match of text.matchAll(ESCAPE)) {
      if (match.index > done) nodes.push(this.#span(text.slice(done, match.index)));
      if (match[2] === "m") this.#select(match[1].split(";").map(Number));
      done = match.index + match[0].length;
    }
    return [...nodes, this.#span(text.slice(done))];
  }
}
