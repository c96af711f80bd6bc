// Builds elements and updates them in place. No text is ever parsed as HTML.

/** h("a.button", { href, onclick }, ...children). Null and false are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name === "class") classes.push(value);
    else if (name === "style") element.style.cssText = value; // the CSP forbids the attribute
    else if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.className = classes.join(" ");
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const kindOf = (node) => `${node.nodeName}/${node.dataset?.key ?? ""}`;

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-own")) return; // its content is some other code's
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const name of ["onclick", "oninput", "onchange"]) old[name] = fresh[name];
  const { value } = fresh;
  patch(old, fresh);
  if (old.matches("input, select") && old !== document.activeElement) old.value = value;
}

/** Makes `parent` hold what `fresh` holds. Nodes stay where they can, and with them the focus. */
export function patch(parent, fresh) {
  const unused = Map.groupBy(parent.childNodes, kindOf);
  const wanted = [...fresh.childNodes].map((node) => {
    const old = unused.get(kindOf(node))?.shift();
    if (old) update(old, node);
    return old ?? node;
  });
  for (const nodes of unused.values()) for (const node of nodes) node.remove();
  wanted.forEach((node, place) => {
    const present = parent.childNodes[place];
    if (node !== present) parent.insertBefore(node, present ?? null);
  });
}

/** Asks for the page to be drawn again now. */
export const stale = () => dispatchEvent(new Event("stale"));
