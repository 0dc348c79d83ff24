// Uploads a log to /replay, and shows each model's progress and then the report.

import { legend, seriesClass } from "./chart.js";
import { duration, find, html, update, whole } from "./dom.js";
import { form, inPageWords, query, settleOptions } from "./options.js";
import { resultsView } from "./results.js";
import { saveHtml, saveJson } from "./saving.js";
import { call, linesOf } from "./service.js";

const MOST_STORED_EVENTS = 1_000_000; // their export passes through the browser
const COMPILING = "A model's first race compiles it, which can take a minute or two.";

const [panel, picker, lanes] = ["#race", "#race .drop [type=file]", "#race .lanes"].map(find);
let running; // the AbortController of the latest race
let lastLog;
let lastReport;
let clock;

/** Clears all that the last stage showed. */
function say(status, { isRunning = false, report } = {}) {
  lastReport = report;
  find("#race .progress").hidden = !status;
  update(find("#race [role=status]"), status);
  find("#cancel").hidden = !isRunning;
  find("#save").hidden = !report;
  find("#race .answer").replaceChildren(report ? resultsView(report) : "");
  lanes.replaceChildren();
  update(find("#race .problem"));
  wait();
}

/** The service is silent while it reads and compiles, so a clock shows that the race is alive. */
function wait(activity) {
  clearInterval(clock);
  const began = Date.now();
  const text = () => `${activity} (${duration((Date.now() - began) / 1000)}). ${COMPILING}`;
  const tick = () => update(find("#waiting"), activity && text());
  if (activity) clock = setInterval(tick, 1000);
  tick();
}

/** Models run one after another, so progress belongs to the last lane or to a new one. */
function advance({ model, done, total }) {
  const last = lanes.lastChild?.querySelector("progress");
  if (!last || last.ariaLabel !== model || done < last.value) {
    const place = lanes.children.length;
    const bar = html("progress", { class: seriesClass(place), max: total, "aria-label": model });
    lanes.append(html("li", {}, legend(model, place), bar, html("small")));
  }
  lanes.lastChild.querySelector("progress").value = done;
  lanes.lastChild.querySelector("small").textContent = `${whole(done)} of ${whole(total)}`;
  wait(done === total && "Preparing the next model, or the results");
}

async function replay(log, signal) {
  say(`Racing on ${log.name}`, { isRunning: true });
  wait("Reading the log and preparing the first model");
  panel.scrollIntoView();
  const catalogue = await Promise.all([...form.elements.items.files].map(readable));
  const body = new Blob([...catalogue, await log.read(signal)]);
  const headers = { Accept: "application/x-ndjson" };
  const response = await call(`replay?${query()}`, { method: "POST", headers, body, signal });
  for await (const line of linesOf(response)) {
    if (line.error) throw new Error(line.error.message);
    if (!line.progress) return line;
    advance(line.progress);
  }
  throw new Error("The connection ended before the report.");
}

const complain = (error) => update(find("#race .problem"), inPageWords(error.message));

async function race(log) {
  running?.abort();
  const { signal } = (running = new AbortController());
  settleOptions(log.name !== lastLog?.name);
  lastLog = log;
  find("#again").disabled = false;
  try {
    const report = await replay(log, signal);
    report.log.ratings &&= inPageWords(report.log.ratings);
    say(`Results on ${log.name}`, { report });
    find("#race details").open = false;
  } catch (error) {
    if (signal.aborted) return;
    say("");
    complain(error);
    if (error.status === 422) find("#race details").open = true; // an option may settle it
    find("#race .problem").scrollIntoView({ block: "nearest" });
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

form.onsubmit = (event) => {
  event.preventDefault();
  race(lastLog);
};

find("#save-html").onclick = () => saveHtml(lastReport, lastLog.name).catch(complain);
find("#save-json").onclick = () => saveJson(lastReport, lastLog.name);

find("#cancel").onclick = () => {
  running.abort();
  say("Cancelled");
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
  location.hash = document.body.dataset.page = "overview"; // at once, for the race to scroll to
  raceFile(event.dataTransfer.files[0]);
};
