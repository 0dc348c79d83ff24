// What the user's panel and the guest's have in common.

import { html } from "./dom.js";

const REASONS = {
  trending: "Trending now",
  new: "New in the catalogue",
  profile: "Fits the history",
};

export const nameOf = ({ item, title }) => title || item;

/** An item's name over a line of detail. */
export function itemLines(entry, detail, inFull = detail) {
  return html(
    "span",
    { class: "item" },
    html(
      "bdi",
      { title: entry.title ? `${entry.title}\n${entry.item}` : entry.item },
      nameOf(entry),
    ),
    html("small", { title: inFull }, detail),
  );
}

/** A list's entry over its reason. `history` has the titles of the items that it may cite. */
export function explained(entry, history) {
  const { kind, items, field, value } = entry.reason ?? {};
  if (!items) return itemLines(entry, REASONS[kind] ?? "");
  const names = items.map((item) =>
    nameOf(history.findLast((past) => past.item === item) ?? { item }),
  );
  if (kind === "content") {
    const name = field === "categories" ? "category" : field;
    const detail = value === undefined ? `Similar ${name} to` : `Same ${name} as`;
    return itemLines(entry, `${detail} ${names[0]}`);
  }
  const others = names.length > 1 ? ` and ${names.length - 1} more` : "";
  return itemLines(entry, `Because of ${names[0]}${others}`, names.join("\n"));
}

export const noItems = () => html("p", { class: "empty" }, "There are no items to list.");

/** A function that shows what `load` gives in a panel, unless a later call has overtaken it. */
export function answering(panel) {
  const [answer, problem] = [".answer", ".problem"].map((part) => panel.querySelector(part));
  let latest;
  return async (load, afterwards) => {
    const turn = (latest = Symbol());
    answer.ariaBusy = true;
    const outcome = await load().catch((error) => error);
    if (turn !== latest) return;
    const failed = outcome instanceof Error;
    answer.ariaBusy = false;
    problem.textContent = failed ? outcome.message : "";
    answer.replaceChildren(failed ? "" : outcome);
    afterwards?.();
  };
}
