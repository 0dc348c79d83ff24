// A guest's list. The clicks live in this page, and go with each request as `history`.

import { find, html } from "./dom.js";
import { answering, explained, nameOf, noItems } from "./lists.js";
import { LIST_LENGTH, recommend } from "./service.js";

const answer = answering(find("#guest"));
let clicks = [];
let listed = []; // the ids on show
let eventsWhenAsked;

function movement(item, place) {
  if (!listed.length) return "";
  if (!listed.includes(item)) return html("span", { class: "move new" }, "new");
  const rise = listed.indexOf(item) - place;
  return rise && html("span", { class: "move" }, `${rise > 0 ? "↑" : "↓"} ${Math.abs(rise)}`);
}

async function guestView() {
  const { items } = await recommend({ history: clicks.map(({ item }) => item) });
  const rows = items.map((entry, place) => {
    const onclick = () =>
      browse([...clicks.filter(({ item }) => item !== entry.item), entry], place);
    const parts = [explained(entry, clicks), movement(entry.item, place)];
    return html("li", { "data-item": entry.item }, html("button", { onclick }, parts));
  });
  return rows.length
    ? html("ol", { class: "list ranked", "aria-label": "Your list" }, rows)
    : noItems();
}

function showClicks() {
  const chips = clicks.map((entry) => {
    const onclick = () =>
      browse(
        clicks.filter((other) => other !== entry),
        0,
      );
    const label = `Remove ${nameOf(entry)}`;
    return html(
      "button",
      { class: "chip", "aria-label": label, onclick },
      html("bdi", {}, nameOf(entry)),
    );
  });
  const none = html("span", { class: "quiet" }, "No clicks yet");
  find("#guest .clicks").replaceChildren(...(chips.length ? chips.reverse() : [none]));
  find("#restart").hidden = !chips.length;
}

/** The pressed button goes with the old list, so the focus moves to this place in the new one. */
function browse(newClicks, focusPlace) {
  clicks = newClicks;
  showClicks();
  answer(guestView, () => {
    const rows = [...document.querySelectorAll("#guest li")];
    listed = rows.map((row) => row.dataset.item);
    if (focusPlace === undefined) return;
    const next = (rows[focusPlace] ?? rows.at(-1))?.firstChild ?? find("#restart");
    next?.focus({ preventScroll: true });
  });
}

/** Fill the list while it is short. A full one stays still until it is clicked. */
export function offerItems({ events }) {
  const isUpToDate = events === eventsWhenAsked && !find("#guest .problem").textContent;
  if (listed.length === LIST_LENGTH || isUpToDate || find("#guest [aria-busy=true]")) return;
  if (find("#guest :focus")) return;
  eventsWhenAsked = events;
  browse(clicks);
}

find("#restart").onclick = () => browse([], 0);
