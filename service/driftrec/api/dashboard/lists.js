// What the user's panel and the guest's have in common.

import { html, listed, update } from "./dom.js";

const [LEAST_REST_MS, MOST_REST_MS] = [500, 15_000];
const REST_FACTOR = 20; // so that a costly answer, such as a long history, is fetched less often
const REASONS = {
  trending: "Trending now",
  new: "New in the catalogue",
  profile: "Fits the history",
};

export const nameOf = ({ item, title }) => title || item;

/** An item's title and id over a line of detail. */
export function itemLines(entry, detail) {
  const id = entry.title && [" ", html("code", {}, entry.item)];
  return html(
    "span",
    { class: "item" },
    html("bdi", {}, nameOf(entry)),
    id,
    html("small", {}, detail),
  );
}

/** A list's entry over its reason. `history` has the titles of the items that it may cite. */
export function explained(entry, history) {
  const { kind, items, field, value } = entry.reason ?? {};
  if (!items) return itemLines(entry, REASONS[kind] ?? "");
  const titled = (item) => history.findLast((past) => past.item === item) ?? { item };
  const names = listed(items.map((item) => `“${nameOf(titled(item))}”`));
  if (kind !== "content") return itemLines(entry, `Because of ${names}`);
  const name = field === "categories" ? "category" : field;
  const likeness = value === undefined ? `Similar ${name} to` : `Same ${name} as`;
  return itemLines(entry, `${likeness} ${names}`);
}

export const noItems = () => html("p", { class: "empty" }, "There are no items to list.");

/** A panel that shows what `load` gives, and keeps it up to date. */
export class Panel {
  #answer;
  #problem;
  #load;
  #latest; // the only load whose outcome counts
  #version; // of the service's state, as of the last refresh
  #restsUntil = 0;

  constructor(element, load) {
    this.#answer = element.querySelector(".answer");
    this.#problem = element.querySelector(".problem");
    this.#load = load;
  }

  /** For a new question. */
  async ask() {
    this.#answer.ariaBusy = true;
    await this.#show();
  }

  /** For each poll. It asks again if the service's state has changed, or the last try failed. */
  refresh({ offset, models }) {
    const version = JSON.stringify([offset, models.map(({ serving, state }) => [serving, state])]);
    if (version === this.#version || performance.now() < this.#restsUntil) return;
    this.#version = version;
    this.#show();
  }

  async #show() {
    const [turn, began] = [(this.#latest = Symbol()), performance.now()];
    this.#restsUntil = Infinity;
    const outcome = await this.#load().catch((error) => error);
    if (turn !== this.#latest) return;
    const failed = outcome instanceof Error;
    const rest = LEAST_REST_MS + Math.min(REST_FACTOR * (performance.now() - began), MOST_REST_MS);
    this.#restsUntil = failed ? 0 : performance.now() + rest;
    if (failed) this.#version = undefined;
    this.#answer.ariaBusy = false;
    update(this.#problem, failed && outcome.message);
    update(this.#answer, !failed && outcome);
  }
}
