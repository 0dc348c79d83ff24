// Elements and the wording of numbers. A string becomes a text node, never markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const find = (selector) => document.querySelector(selector);

/** Changes only what differs, so that the focus, a selection or a click under way is not lost. */
export function update(parent, ...children) {
  const wanted = [...html("div", {}, ...children).childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((node, place) => {
    const old = parent.childNodes[place];
    if (!old) return parent.append(node);
    if (old.nodeName !== node.nodeName) return old.replaceWith(node);
    if (node instanceof Text) return old.data === node.data || (old.data = node.data);
    for (const name of old.getAttributeNames()) old.toggleAttribute(name, node.hasAttribute(name));
    for (const { name, value } of node.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    old.onclick = node.onclick;
    update(old, ...node.childNodes);
  });
}

/**
 * The first `wordColumns` hold words, and the others figures. Where there is no room for all the
 * columns, tables.css makes each row a block whose cells carry their own headings.
 */
export function table(label, headings, rows, wordColumns = 1) {
  const kind = (place) => ({ class: place < wordColumns ? "words" : "number" });
  const head = headings.map((text, place) => html("th", { scope: "col", ...kind(place) }, text));
  const cellOf = (content, place) =>
    place
      ? html("td", { "data-heading": headings[place], ...kind(place) }, content)
      : html("th", { scope: "row", ...kind(place) }, content);
  const body = rows.map((cells) => html("tr", {}, cells.map(cellOf)));
  const width = headings.length > 7 ? "widest" : headings.length > 4 ? "wide" : "narrow";
  return html(
    "div",
    { class: `scroller ${width}` },
    html(
      "table",
      { "aria-label": label },
      html("thead", {}, html("tr", {}, head)),
      html("tbody", {}, body),
    ),
  );
}

export const terms = (pairs) =>
  pairs.map(([term, value]) => html("div", {}, html("dt", {}, term), html("dd", {}, value)));

const numbers = (options) => new Intl.NumberFormat("en", options).format;
export const whole = numbers({ maximumFractionDigits: 0 });
export const rounded = numbers({ maximumSignificantDigits: 2 });
export const compact = numbers({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = numbers({ style: "percent", minimumFractionDigits: 1 });
export const listed = (words) => new Intl.ListFormat("en").format(words);
export const count = (number, one, many = `${one}s`) =>
  `${whole(number)} ${number === 1 ? one : many}`;

export function duration(seconds) {
  const units = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ];
  const [name, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${whole(Math.floor(Math.max(0, seconds) / size))} ${name}`;
}
