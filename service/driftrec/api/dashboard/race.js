// Uploads a log to /replay, and shows each model's progress and then the report.

import { legend, seriesClass } from "./chart.js";
import { find, html, whole } from "./dom.js";
import { resultsView } from "./results.js";
import { call, linesOf } from "./service.js";

const MOST_STORED_EVENTS = 1_000_000; // their export passes through the browser

const [panel, picker, options] = ["#race", "#race .drop [type=file]", "#race form"].map(find);
let running; // the AbortController of the latest race
let lastLog;

function query() {
  const { models, items, ...others } = Object.fromEntries(new FormData(options));
  others.items_bytes = items.size;
  // A SPEC may have spaces around its own punctuation.
  const specs = models.replace(/\s*([:,=])\s*/g, "$1").split(/\s+/);
  const pairs = [...specs.map((spec) => ["model", spec]), ...Object.entries(others)];
  return new URLSearchParams(pairs.filter(([, value]) => value));
}

function say(status, isRunning) {
  find("#race .progress").hidden = !status;
  find("#race [role=status]").textContent = status;
  find("#cancel").hidden = !isRunning;
}

/** Models run one after another, so progress belongs to the last lane or to a new one. */
function advance(lanes, { model, done, total }) {
  const last = lanes.lastChild?.querySelector("progress");
  if (!last || last.ariaLabel !== model || done < last.value) {
    const place = lanes.children.length;
    const bar = html("progress", { class: seriesClass(place), max: total, "aria-label": model });
    lanes.append(html("li", {}, legend(model, place), bar, html("small")));
  }
  lanes.lastChild.querySelector("progress").value = done;
  lanes.lastChild.querySelector("small").textContent = `${whole(done)} of ${whole(total)}`;
}

async function replay(log, signal) {
  const lanes = html("ol", { class: "lanes" });
  find("#race .answer").replaceChildren(lanes);
  say(`Reading ${log.name}. A model's first race also compiles it, which can take a minute.`, true);
  const catalogue = await Promise.all([...options.elements.items.files].map(readable));
  const body = new Blob([...catalogue, await log.read(signal)]);
  const headers = { Accept: "application/x-ndjson" };
  const response = await call(`replay?${query()}`, { method: "POST", headers, body, signal });
  say(`Racing on ${log.name}`, true);
  for await (const line of linesOf(response)) {
    if (line.error) throw new Error(line.error.message);
    if (!line.progress) return line;
    advance(lanes, line.progress);
  }
  throw new Error("The connection ended before the report.");
}

async function race(log) {
  running?.abort();
  const { signal } = (running = new AbortController());
  lastLog = log;
  find("#again").disabled = false;
  find("#race .problem").textContent = "";
  try {
    find("#race .answer").replaceChildren(resultsView(await replay(log, signal)));
    say(`Results on ${log.name}`);
  } catch (error) {
    if (signal.aborted) return;
    say("");
    find("#race .answer").replaceChildren();
    find("#race .problem").textContent = error.message;
    if (error.status === 422) find("#race details").open = true; // an option may settle it
  }
}

/** Else an upload that fails on the file would look like a service that does not answer. */
async function readable(file) {
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(
        `${file.name} is a folder, or has changed since it was chosen. Choose the file again.`,
      );
    });
  return file;
}

const raceFile = (file) => file && race({ name: file.name, read: () => readable(file) });

export function offerStoredEvents({ events }) {
  find("#use-stored").hidden = !events || events > MOST_STORED_EVENTS;
}

find("#use-stored").onclick = () =>
  race({
    name: "the stored events",
    read: async (signal) => (await call("export", { signal })).blob(),
  });

find("#choose").onclick = () => picker.click();
picker.onchange = () => {
  raceFile(picker.files[0]);
  picker.value = ""; // so that the same file can be chosen again
};

options.onsubmit = (event) => {
  event.preventDefault();
  race(lastLog);
};

find("#cancel").onclick = () => {
  running.abort();
  say("Cancelled");
  find("#race .answer").replaceChildren();
  find("#choose").focus();
};

// The whole page takes a drop, or a near miss would make the browser open the file.
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  panel.classList.add("dragging");
};
document.ondragleave = () => panel.classList.remove("dragging");
document.ondrop = (event) => {
  panel.classList.remove("dragging");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  if (find("main").hidden) return;
  panel.scrollIntoView();
  raceFile(event.dataTransfer.files[0]);
};
