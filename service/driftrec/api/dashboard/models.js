// The page of models, experiments and what their lists have earned.

import { legend } from "./chart.js";
import { count, find, html, percent, table, whole } from "./dom.js";
import { call, get } from "./service.js";

const DAY = 86400;
const METRICS = {
  click_rate: ["Clicked", percent],
  conversion_rate: ["Bought", percent],
  revenue_per_user: ["Revenue per user", money],
};
const shown = new WeakMap(); // what each part was last drawn from

function money(amount) {
  return amount.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
}

const signed = (share) => `${share < 0 ? "−" : "+"}${whole(Math.abs(100 * share))}%`;

/** Drawing the same again would take the focus, or a choice, from under the user. */
function draw(part, data, view) {
  const text = JSON.stringify(data);
  if (shown.get(part) === text) return;
  shown.set(part, text);
  const focused = part.contains(document.activeElement) && document.activeElement.ariaLabel;
  const scrolled = [...part.querySelectorAll(".scroller")].map((node) => node.scrollLeft);
  part.replaceChildren(...[view(data)].flat());
  [...part.querySelectorAll("button")].find((node) => node.ariaLabel === focused)?.focus();
  part.querySelectorAll(".scroller").forEach((node, n) => (node.scrollLeft = scrolled[n] ?? 0));
}

/** Whether it succeeded. A refusal shows in the panel. */
async function change(panel, method, path, body) {
  const problem = find(`${panel} .problem`);
  problem.textContent = "";
  try {
    await call(path, { method, body: body && JSON.stringify(body) });
    await showModels(await get("stats"));
    return true;
  } catch (error) {
    problem.textContent = error.message;
    return false;
  }
}

function action(label, question, act) {
  const onclick = () => confirm(question) && act();
  return html("button", { class: "plain", "aria-label": label, onclick }, label.split(" ")[0]);
}

function stateOf({ name, state, progress, error }) {
  if (state === "building") return html("progress", { value: progress, "aria-label": name });
  return error ? html("span", { class: "unknown" }, error) : state;
}

function modelRows(models) {
  const rows = models.map((model) => [
    model.name,
    model.spec,
    stateOf(model),
    model.online_ndcg?.toFixed(3) ?? "–",
    model.name !== "default" &&
      action(`Delete ${model.name}`, `Delete the model ${model.name}?`, () =>
        change("#models", "DELETE", `models/${model.name}`),
      ),
  ]);
  return table("Models", ["Name", "Kind", "State", "Live NDCG", ""], rows);
}

function armRow(arm) {
  const cells = Object.entries(METRICS).map(([metric, [, format]]) => {
    const { value, low, high } = arm.lift?.[metric] ?? {};
    const range = value != null && `${signed(value)} (${signed(low)} to ${signed(high)})`;
    return [format(arm[metric]), range && html("small", {}, high > 99 ? signed(value) : range)];
  });
  return [arm.model, whole(arm.users), ...cells];
}

function experimentView({ name, placement, started, ended, arms, summary, uneven_split }) {
  const day = (seconds) => new Date(seconds * 1000).toLocaleDateString([], { dateStyle: "medium" });
  const when = ended ? `${day(started)} to ${day(ended)}` : `Running since ${day(started)}`;
  const end = action(`End ${name}`, `End ${name}? Its results are kept.`, () =>
    change("#experiments", "DELETE", `experiments/${name}`),
  );
  const headings = ["Model", "Users", ...Object.values(METRICS).map(([heading]) => heading)];
  return html(
    "article",
    { class: "experiment" },
    html("h3", {}, name, !ended && end),
    html("p", { class: "quiet" }, `${when}, on ${placement ? `"${placement}"` : "all lists"}`),
    html("p", { class: uneven_split ? "problem" : "verdict" }, summary),
    table(name, headings, arms.map(armRow)),
  );
}

function earningsView({ totals, other_purchases: purchases, other_revenue: revenue }) {
  if (!totals.length) return html("p", { class: "empty" }, "No list has been asked for yet.");
  const rows = totals.map((row) => [
    row.model,
    row.placement ?? "–",
    ...[row.lists, row.clicks, row.purchases].map(whole),
    money(row.revenue),
  ]);
  const others = `No list led to ${count(purchases, "other purchase")}, worth ${money(revenue)}.`;
  return [
    table("Earnings", ["Model", "Placement", "Lists", "Clicks", "Purchases", "Revenue"], rows),
    html("p", { class: "quiet" }, others),
  ];
}

function daysView([days, figure]) {
  const secondsOf = ({ day }) => Date.parse(day) / 1000;
  const [first, last] = [Math.min, Math.max].map((end) => end(...days.map(secondsOf)));
  if (!(last > first)) return html("p", { class: "quiet" }, "The curves start on the second day.");
  const xs = Array.from({ length: 1 + (last - first) / DAY }, (_, n) => first + n * DAY);
  const series = [...Map.groupBy(days, (row) => row.model)].map(([name, rows]) => ({
    name,
    ys: xs.map((x) => rows.reduce((sum, row) => sum + (secondsOf(row) === x) * row[figure], 0)),
  }));
  const date = (x) =>
    new Date(x * 1000).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" });
  const legends = series.map(({ name }, place) => legend(name, place));
  const chart = html("line-chart", { "aria-label": `${figure} by day` }).show({
    xs,
    series,
    xStep: (least) => DAY * Math.ceil(least / DAY),
    xTick: date,
    caption: (index) => date(xs[index]),
  });
  return [html("p", { class: "legends" }, legends), chart];
}

export async function showModels({ models, earnings }) {
  draw(find("#models .answer"), models, modelRows);
  const ready = models.filter((model) => model.serving).map((model) => model.name);
  document.querySelectorAll("#experiments select").forEach((select, place) => {
    const chosen = ready.includes(select.value) && select.length > 1 && select.value;
    draw(select, ready, (names) => names.map((name) => html("option", {}, name)));
    select.value = chosen || ready[Math.min(place, ready.length - 1)];
  });
  draw(find("#earnings .answer"), { ...earnings, days: null }, earningsView);
  draw(find("#days"), [earnings.days, find("#figure").value], daysView);
  draw(find("#experiments .answer"), (await get("experiments")).experiments, (all) =>
    all.length
      ? all.toReversed().map(experimentView)
      : html("p", { class: "empty" }, "Add a second model, and then test it against the first."),
  );
}

function onSubmit(panel, send) {
  find(`${panel} form`).onsubmit = async (event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(event.target));
    if (await send(fields, encodeURIComponent(fields.name.trim()))) event.target.reset();
  };
}

onSubmit("#models", ({ spec }, name) => {
  const isTaken = JSON.parse(shown.get(find("#models .answer"))).some((x) => x.name === name);
  if (isTaken && !confirm(`Replace the model ${name}?`)) return false;
  return change("#models", "PUT", `models/${name}`, { spec });
});

onSubmit("#experiments", ({ control, challenger, share, placement }, name) => {
  if (control === challenger) {
    find("#experiments .problem").textContent = "Choose two different models.";
    return false;
  }
  // As a Map would: an object puts names that are numbers first, and the control must lead.
  const arms = new Proxy(
    { [control]: 100 - share, [challenger]: Number(share) },
    { ownKeys: () => [control, challenger] },
  );
  const split = { arms, placement: placement.trim() || null };
  return change("#experiments", "PUT", `experiments/${name}`, split);
});
