// The page of models, experiments and what their lists have earned.

import { legend } from "./chart.js";
import { count, find, html, percent, table, update, whole } from "./dom.js";
import { PLACEMENT, call, get } from "./service.js";

const DAY = 86400;
const WIDEST_LIFT = 100;
const METRICS = {
  click_rate: ["Clicked", percent],
  conversion_rate: ["Bought", percent],
  revenue_per_user: ["Revenue per user", money],
};
let modelNames = [];

function money(amount) {
  return amount.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
}

const signed = (share) => `${share < 0 ? "−" : "+"}${whole(Math.abs(100 * share))}%`;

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
  if (state !== "building") return error ? html("span", { class: "unknown" }, error) : state;
  return [
    `building, ${whole(100 * progress)}%`,
    html("progress", { value: progress, "aria-label": name }),
    !progress && html("small", {}, "New code may take minutes to compile first"),
  ];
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
  return table("Models", ["Name", "Kind", "State", "Live NDCG", ""], rows, 3);
}

function armRow(arm) {
  const cells = Object.entries(METRICS).map(([metric, [, format]]) => {
    const { value, low, high } = arm.lift?.[metric] ?? {};
    if (value == null) return format(arm[metric]);
    const most = high > WIDEST_LIFT ? `over ${signed(WIDEST_LIFT)}` : signed(high);
    return [format(arm[metric]), html("small", {}, `${signed(value)} (${signed(low)} to ${most})`)];
  });
  const role = !arm.lift && html("span", { class: "quiet" }, " (control)");
  return [[arm.model, role], whole(arm.users), ...cells];
}

function experimentView({ name, placement, started, ended, arms, summary, uneven_split }) {
  const day = (seconds) => new Date(seconds * 1000).toLocaleDateString([], { dateStyle: "medium" });
  const when = ended ? `${day(started)} to ${day(ended)}` : `Running since ${day(started)}`;
  const end = action(`End ${name}`, `End ${name}? Its results are kept.`, () =>
    change("#experiments", "DELETE", `experiments/${name}`),
  );
  const forget = action(`Delete ${name}`, `Delete the results of ${name}?`, () =>
    change("#experiments", "DELETE", `experiments/${name}?forget=true`),
  );
  const headings = ["Model", "Users", ...Object.values(METRICS).map(([heading]) => heading)];
  return html(
    "article",
    { class: "experiment" },
    html("h3", {}, name, ended ? forget : end),
    html("p", { class: "quiet" }, `${when}, on ${placement ? `"${placement}"` : "all lists"}`),
    html("p", { class: uneven_split ? "problem" : "verdict" }, summary),
    table(name, headings, arms.map(armRow)),
  );
}

const isFromApps = (row) => row.placement !== PLACEMENT;

function earningsView({ totals, other_purchases: purchases, other_revenue: revenue }) {
  const rows = totals
    .filter(isFromApps)
    .map((row) => [
      row.model,
      row.placement ?? "–",
      ...[row.lists, row.clicks, row.purchases].map(whole),
      money(row.revenue),
    ]);
  if (!rows.length) return html("p", { class: "empty" }, "No app has asked for a list yet.");
  const worth = revenue ? `, worth ${money(revenue)},` : "";
  const others = `${count(purchases, "other purchase")}${worth} did not come from a list.`;
  return [
    table("Earnings", ["Model", "Placement", "Lists", "Clicks", "Purchases", "Revenue"], rows, 2),
    purchases > 0 && html("p", { class: "quiet" }, others),
  ];
}

function showDays(days, figure) {
  const secondsOf = ({ day }) => Date.parse(day) / 1000;
  const [first, last] = [Math.min, Math.max].map((end) => end(...days.map(secondsOf)));
  find("#days").hidden = find("#figure").hidden = !(last > first); // one day makes no curve
  if (find("#days").hidden) return;
  const xs = Array.from({ length: 1 + (last - first) / DAY }, (_, n) => first + n * DAY);
  const series = [...Map.groupBy(days, (row) => row.model)].map(([name, rows]) => ({
    name,
    ys: xs.map((x) => rows.reduce((sum, row) => sum + (secondsOf(row) === x) * row[figure], 0)),
  }));
  const date = (x) =>
    new Date(x * 1000).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" });
  update(find("#days .legends"), ...series.map(({ name }, place) => legend(name, place)));
  find("#days line-chart").show({
    xs,
    series,
    xStep: (least) => DAY * Math.ceil(least / DAY),
    xTick: date,
    caption: (index) => date(xs[index]),
    yText: figure === "revenue" ? money : whole,
  });
}

/** The control is at first the first model, and the challenger the second. */
function offerArms(names) {
  find("#experiments form").hidden = names.length < 2;
  document.querySelectorAll("#experiments select").forEach((select, first) => {
    const option = (name, place) => html("option", place === first ? { selected: "" } : {}, name);
    if (select.dataset.names !== `${names}`) select.replaceChildren(...names.map(option));
    select.dataset.names = names;
  });
}

export async function showModels({ models, earnings }) {
  modelNames = models.map((model) => model.name);
  update(find("#models .answer"), modelRows(models));
  update(find("#earnings .answer"), earningsView(earnings));
  showDays(earnings.days.filter(isFromApps), find("#figure").value);
  const ready = models.filter((model) => model.serving).map((model) => model.name);
  offerArms(ready);
  const views = (await get("experiments")).experiments.toReversed().map(experimentView);
  const advice = ready.length < 2 ? "Add a second model to start one." : "Start one below.";
  const none = html("p", { class: "empty" }, `There is no experiment yet. ${advice}`);
  update(find("#experiments .answer"), views.length ? views : none);
}

function onSubmit(panel, send) {
  find(`${panel} form`).onsubmit = async (event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(event.target));
    if (await send(fields)) event.target.reset();
  };
}

onSubmit("#models", ({ name, spec }) => {
  if (modelNames.includes(name) && !confirm(`Replace the model ${name}?`)) return false;
  return change("#models", "PUT", `models/${name}`, { spec });
});

onSubmit("#experiments", ({ name, control, challenger, share, placement }) => {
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
