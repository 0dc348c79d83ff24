// Polls /stats, and shows the key prompt, the panels or what is wrong.

import { find, update } from "./dom.js";
import { refreshGuest } from "./guest.js";
import { showStats } from "./live.js";
import { showModels } from "./models.js";
import { offerStoredEvents } from "./race.js";
import { forgetKey, get, hasKey, keepKey } from "./service.js";
import { refreshUser } from "./user.js";

const POLL_MS = 1000;
const REFUSALS = {
  401: "The service does not know that key.",
  403: "That is an api key. The dashboard needs the admin key.",
};

function setState(state, trouble = "") {
  document.body.dataset.state = state.toLowerCase();
  update(find("#state"), state);
  update(find("#trouble"), trouble);
}

function askForKey(problem) {
  forgetKey();
  setState("Locked");
  find("main").hidden = find("#lock").hidden = true;
  find("#unlock").hidden = false;
  find("#key-problem").textContent = problem;
  find("#key").focus();
}

async function show(stats) {
  if (stats.store_error) setState("Degraded", `The store is failing: ${stats.store_error}`);
  else setState("Live");
  find("main").hidden = false;
  find("#lock").hidden = !hasKey();
  showStats(stats);
  offerStoredEvents(stats);
  if (location.hash === "#compare") return showModels(stats);
  refreshUser(stats);
  refreshGuest(stats);
}

function turnPage() {
  document.body.dataset.page = location.hash === "#compare" ? "compare" : "overview";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${document.body.dataset.page}` ? "page" : null;
  }
}

async function poll() {
  try {
    if (!document.hidden || find("main").hidden) await show(await get("stats"));
  } catch (error) {
    if (error.status in REFUSALS) return askForKey(hasKey() ? REFUSALS[error.status] : "");
    setState(error.status === 503 ? "Waiting" : "Offline", error.message);
  }
  setTimeout(poll, POLL_MS);
}

find("#unlock").onsubmit = (event) => {
  event.preventDefault();
  keepKey(find("#key").value.trim());
  event.target.reset();
  event.target.hidden = true;
  poll();
};

find("#lock").onclick = () => {
  forgetKey();
  location.reload(); // which drops all that the key had fetched
};

window.onhashchange = find("#figure").onchange = () => {
  turnPage();
  get("stats").then(show, () => {}); // the next poll says what is wrong
};

turnPage();
poll();
