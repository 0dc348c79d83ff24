// A user's history beside their list.

import { count, find, html } from "./dom.js";
import { Panel, explained, itemLines, noItems } from "./lists.js";
import { get, recommend } from "./service.js";

const EVENTS_SHOWN = 100;

const panel = new Panel(find("#user"), () => userView(typed));
const moment = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" }).format;
let typed; // the id that was last looked up

function historyView(stored) {
  if (!stored)
    return [
      html("h3", {}, "History"),
      html("p", { class: "empty" }, "Nothing is stored about this user."),
    ];
  const { user, events, aliases } = stored;
  const rows = events
    .slice(-EVENTS_SHOWN)
    .reverse()
    .map((event) => {
      const rating = event.rating === undefined ? "" : `rated ${event.rating}`;
      const value = event.value === undefined ? "" : `value ${event.value}`;
      const details = [event.type, rating, value, moment(event.time * 1000)];
      return html("li", {}, itemLines(event, details.filter(Boolean).join(" · ")));
    });
  const part = rows.length < events.length ? `latest ${rows.length} of ` : "";
  return [
    html(
      "h3",
      {},
      "History",
      html("span", { class: "quiet" }, part + count(events.length, "event")),
    ),
    html("ol", { class: "list history", tabindex: 0, "aria-label": "History" }, rows),
    aliases.length && html("p", { class: "quiet" }, `Merged into ${user}: ${aliases.join(", ")}`),
  ];
}

function listView({ items, source }, events) {
  const rows = items.map((entry) => html("li", {}, explained(entry, events)));
  return [
    html(
      "h3",
      {},
      "Recommended",
      html("span", { class: "quiet" }, `from ${source === "model" ? "the model" : source}`),
    ),
    rows.length
      ? html("ol", { class: "list ranked", "aria-label": "Recommended" }, rows)
      : noItems(),
  ];
}

async function lookUp(user) {
  const listing = await recommend({ user }); // first, as it refuses ids that no path can hold
  const stored = await get(`users/${encodeURIComponent(user)}`).catch((error) => {
    if (error.status !== 404) throw error;
  });
  // Spaces around an id mostly come from pasting it, but an id may have them.
  const trimmed = user.trim();
  return stored || !trimmed || trimmed === user ? { listing, stored } : lookUp(trimmed);
}

async function userView(user) {
  const { listing, stored } = await lookUp(user);
  const halves = [historyView(stored), listView(listing, stored?.events ?? [])];
  return html(
    "div",
    { class: "halves" },
    halves.map((half) => html("div", {}, half)),
  );
}

export const refreshUser = (stats) => typed && panel.refresh(stats);

find("#user form").onsubmit = (event) => {
  event.preventDefault();
  typed = find("#user input").value;
  panel.ask();
};
