// Elements are built from nodes and strings, never from HTML, so text stays text.

const ICONS = {
  attach: "M12 5v14M5 12h14",
  at: "M16 12a4 4 0 1 1-8 0 4 4 0 0 1 8 0zm0-4v5a2.5 2.5 0 0 0 5 0v-1a9 9 0 1 0-4 7.5",
  bolt: "M13 3 5 14h6l-1 7 8-11h-6z",
  channel: "M5 9h15M4 15h15M10 4 8 20m8-16-2 16",
  close: "M6 6l12 12M18 6 6 18",
  delete: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  edit: "M4 20l1-4L16 5l3 3L8 19z",
  eye: "M2 12s4-7 10-7 10 7 10 7-4 7-10 7S2 12 2 12zm13 0a3 3 0 1 1-6 0 3 3 0 0 1 6 0z",
  file: "M6 3h8l4 4v14H6zm3 9h6m-6 4h6",
  group: "M6 11h12v9H6zm2.5 0V7.5a3.5 3.5 0 0 1 7 0V11",
  home: "M4 11l8-7 8 7v9h-5.5v-6h-5v6H4z",
  im: "M4 5h16v11h-9l-4 4v-4H4z",
  menu: "M4 7h16M4 12h16M4 17h16",
  mpim: "M12 8a3 3 0 1 1-6 0 3 3 0 0 1 6 0zM3 19a6 5 0 0 1 12 0m0-14a3 3 0 0 1 0 6m3 4a5 5 0 0 1 3 4",
  send: "M12 19V5m-6 6 6-6 6 6",
  wake: "M3 13h4l2.5-7 4.5 12 2.5-5H21",
};

export const $ = (selector, root = document) => root.querySelector(selector);

/** An attribute that is a function listens; one that is false, and such a child, is left out. */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(svg.namespaceURI, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

export function avatar(name) {
  const face = name === "wakeline" ? icon("wake") : name.charAt(0).toUpperCase();
  return el("span", { class: "avatar", "data-name": name, "aria-hidden": true }, face);
}

/** Make a change to a pane. A reader who was at the end stays there; any other is left in place. */
export function keepingPlace(pane, change) {
  const scroll = $(".scroll", pane);
  const atEnd = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 40;
  change();
  if (atEnd) scroll.scrollTop = scroll.scrollHeight;
}

const drawnFrom = new WeakMap();

/** Show one child per item. An unchanged item keeps its element, with its focus and selection. */
export function sync(parent, items, draw) {
  const old = Map.groupBy(parent.children, (child) => drawnFrom.get(child)); // Items can be alike.
  const children = items.map((item) => {
    const key = JSON.stringify(item);
    const child = old.get(key)?.shift() ?? draw(item);
    drawnFrom.set(child, key);
    return child;
  });
  for (const child of [...old.values()].flat()) child.remove();
  children.forEach((child, at) => {
    if (parent.children[at] !== child) parent.insertBefore(child, parent.children[at] ?? null);
  });
}
