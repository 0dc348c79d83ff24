// A guest's list. The picks live in this page, and go with each request as `history`.

import { find, html, update } from "./dom.js";
import { Panel, explained, itemLines, nameOf, noItems } from "./lists.js";
import { LIST_LENGTH, get, recommend } from "./service.js";

const FOUND_LENGTH = 4 * LIST_LENGTH; // some may be hidden

const panel = new Panel(find("#guest"), guestView);
const { search, category } = find("#guest form").elements;
let picks = [];
let words = ""; // of the search on show
let before = []; // the ids that were listed at the last pick

/** The second click of a double click would land on whatever has taken the first one's place. */
const once = (act) => (event) => event.detail > 1 || act();

function movement(item, place) {
  if (!before.length) return "";
  if (!before.includes(item)) return html("span", { class: "move new" }, "new");
  const rise = before.indexOf(item) - place;
  return rise && html("span", { class: "move" }, `${rise > 0 ? "↑" : "↓"} ${Math.abs(rise)}`);
}

function row(entry, ...parts) {
  const onclick = once(() => browse([...picks.filter(({ item }) => item !== entry.item), entry]));
  return html("li", { "data-item": entry.item }, html("button", { onclick }, parts));
}

function offerCategories(names) {
  const chosen = category.value;
  const all = [...new Set([...names, chosen])].filter(Boolean);
  const options = all.map((name) => html("option", { value: name }, name));
  update(category, html("option", { value: "" }, "All categories"), options);
  if (category.value !== chosen) category.value = chosen;
  category.hidden = !all.length;
}

async function foundView() {
  const query = new URLSearchParams({ search: words, n: FOUND_LENGTH });
  if (category.value) query.set("filter", JSON.stringify({ categories: category.value }));
  const found = (await get(`items?${query}`)).items.filter(({ hidden }) => !hidden);
  if (!found.length) return html("p", { class: "empty" }, "Nothing in the catalogue matches.");
  const rows = found
    .slice(0, LIST_LENGTH)
    .map((entry) => row(entry, itemLines(entry, entry.categories.join(", "))));
  return [
    html("ol", { class: "list", "aria-label": "Found" }, rows),
    found.length > rows.length && html("p", { class: "quiet" }, "More match. Add a word."),
  ];
}

async function guestView() {
  if (words) return foundView();
  const history = picks.map(({ item }) => item);
  const [{ items }, { categories }] = await Promise.all([
    recommend({ history, category: category.value ? [category.value] : [] }),
    get("items?n=1"),
  ]);
  offerCategories(categories);
  const rows = items.map((entry, place) =>
    row(entry, explained(entry, picks), movement(entry.item, place)),
  );
  return rows.length
    ? html("ol", { class: "list ranked", "aria-label": "Your list" }, rows)
    : noItems();
}

function chip(entry) {
  const onclick = once(() => browse(picks.filter((other) => other !== entry)));
  const label = `Remove ${nameOf(entry)}`;
  return html(
    "button",
    { class: "chip", "aria-label": label, onclick },
    html("bdi", {}, nameOf(entry)),
  );
}

async function browse(newPicks) {
  picks = newPicks;
  before = [...document.querySelectorAll("#guest .ranked li")].map((li) => li.dataset.item);
  words = search.value = "";
  const none = html("span", { class: "quiet" }, "No picks yet");
  update(find("#guest .picks"), picks.length ? picks.map(chip) : none);
  find("#restart").hidden = !picks.length;
  await panel.ask();
  // The pressed button may have gone, and the focus with it.
  if (document.activeElement === document.body || document.activeElement.hidden)
    (find("#guest li button") ?? search).focus({ preventScroll: true });
}

function lookAround() {
  words = search.value.trim();
  before = [];
  panel.ask();
}

/** The list stays still while the mouse or the keyboard is about to pick from it. */
export function refreshGuest(stats) {
  const isPointedAt = matchMedia("(hover)").matches && find("#guest li:hover");
  if (!isPointedAt && !find("#guest li :focus-visible")) panel.refresh(stats);
}

find("#restart").onclick = () => browse([]);
find("#guest form").onsubmit = category.onchange = (event) => {
  event.preventDefault();
  lookAround();
};
search.oninput = () => search.value || lookAround();
