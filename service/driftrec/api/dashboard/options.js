// The race's options, and the service's words about them.

import { find } from "./dom.js";

export const form = find("#race form");
const edited = new Set(); // the fields that have changed since the last race

export function query() {
  const { models, items, ...others } = Object.fromEntries(new FormData(form));
  others.items_bytes = items.size;
  // A SPEC may have spaces around its own punctuation.
  const specs = models.replace(/\s*([:,=])\s*/g, "$1").split(/\s+/);
  const pairs = [...specs.map((spec) => ["model", spec]), ...Object.entries(others)];
  return new URLSearchParams(pairs.filter(([, value]) => value));
}

/** What was set for one log would misread another, unless it has just been set for that one. */
export function settleOptions(isAnotherLog) {
  for (const field of find("#of-file").elements) {
    if (isAnotherLog && !edited.has(field)) field.value = "";
  }
  edited.clear();
}

function labelOf(option) {
  const label = form.elements.namedItem(option.replaceAll("-", "_"))?.labels[0];
  return label && `“${label.firstChild.data.split("(")[0].trim()}”`;
}

/** The service names an option as a command's flag, or before a colon at a message's start. */
export const inPageWords = (message) =>
  message.replace(
    /(?<=^|\s)--([a-z-]+)|^(\w+)(?=:)/g,
    (text, flag, name) => labelOf(flag ?? name) ?? text,
  );

form.oninput = ({ target }) => edited.add(target);
