// A user's history beside their list.

import { count, duration, find, html } from "./dom.js";
import { answering, explained, itemLines, noItems } from "./lists.js";
import { get, recommend } from "./service.js";

const EVENTS_SHOWN = 100;

const answer = answering(find("#user"));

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
      const age = `${duration(Date.now() / 1000 - event.time)} ago`;
      return html(
        "li",
        {},
        itemLines(event, [event.type, rating, value, age].filter(Boolean).join(" · ")),
      );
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

async function userView(user) {
  const listing = await recommend({ user }); // first, as it refuses ids that no path can hold
  const stored = await get(`users/${encodeURIComponent(user)}`).catch((error) => {
    if (error.status !== 404) throw error;
  });
  const halves = [historyView(stored), listView(listing, stored?.events ?? [])];
  return html(
    "div",
    { class: "halves" },
    halves.map((half) => html("div", {}, half)),
  );
}

find("#user form").onsubmit = (event) => {
  event.preventDefault();
  answer(() => userView(find("#user input").value));
};
