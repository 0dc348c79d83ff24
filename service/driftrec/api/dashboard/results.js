// A replay's report as curves and tables, for the dashboard's race and for `replay --report`.

import { legend, roundStep, seriesClass } from "./chart.js";
import { compact, count, html, percent, table, whole } from "./dom.js";
import { notes, summary, verdict } from "./findings.js";

const [HIGHER, LOWER] = ["Higher is better.", "Lower is better."];

const fixed = (value) => value.toFixed(4);
const signed = (value) => (value < 0 ? "−" : "+") + fixed(Math.abs(value));
const groupNdcg = (group) => (group.scored ? group.ndcg : null);
const interval = ({ ndcg, low, high }) => [
  signed(ndcg),
  low !== null && html("small", {}, `${signed(low)} to ${signed(high)}`),
];

/**
 * A table over the meanings of its columns. Each column is a heading, its value in a result, its
 * format and any meaning. Empty ones are left out.
 */
function comparison(label, results, columns, about) {
  const shown = columns.filter(([, value]) => results.some((result) => value(result) != null));
  const rows = results.map((result, place) => [
    legend(result.model, place),
    ...shown.map(([, value, format]) =>
      value(result) == null ? "–" : format(value(result), place),
    ),
  ]);
  const meanings = shown.map(
    ([heading, , , meaning]) => meaning && html("li", {}, html("b", {}, heading), `: ${meaning}`),
  );
  return html(
    "section",
    {},
    about && html("p", {}, html("b", {}, `${label}. `), html("span", { class: "quiet" }, about)),
    table(label, ["Model", ...shown.map(([heading]) => heading)], rows),
    html("ul", { class: "meanings" }, meanings),
  );
}

function byEvent({ k, results }) {
  const best = Math.max(...results.map((result) => result.ndcg));
  const withBar = (ndcg, place) => {
    const bar = html("i", { class: seriesClass(place) });
    bar.style.width = `${(100 * ndcg) / (best || 1)}%`;
    const figure = html(ndcg === best && best ? "b" : "span", {}, fixed(ndcg));
    return html("span", { class: "measured" }, figure, html("span", { class: "bar" }, bar));
  };
  const baseline = results[0].model;
  const meanings = {
    ndcg:
      "how near the top of the user's list each event's item stood, just before the event. First " +
      `place scores 1, third place 0.5, and any place past ${k} scores 0. ${HIGHER}`,
    difference:
      `a model's NDCG minus that of ${baseline}. Below it is its 95% interval, where it would ` +
      "likely lie with other users like these. If that includes 0, the difference could be chance.",
    recall: `the share of events whose item was among the first ${k}. ${HIGHER}`,
    mrr: `the mean of 1 divided by the item's place, which rewards the very top. ${HIGHER}`,
    auc: `the share of other items that ranked below the event's. Guessing gives 0.5. ${HIGHER}`,
    mpr: `the share of other items that ranked above the event's. ${LOWER}`,
    rmse: `the typical error of a predicted rating. ${LOWER}`,
    fresh: "the NDCG for users with no history.",
    returning: "the NDCG for users with a history.",
    visit: `the NDCG@10 of lists that were made before users came back. ${HIGHER}`,
    coverage: "the share of all items that appeared in sampled lists. Higher is more varied.",
    popular: "the share of their places that the top 1% of items took. Lower is more varied.",
    speed: "how many events it ranked and learned in a second.",
  };
  return comparison("Model", results, [
    [`NDCG@${k}`, (result) => result.ndcg, withBar, meanings.ndcg],
    [`Against ${baseline}`, (result) => result.difference, interval, meanings.difference],
    ["Recall", (result) => result.recall, fixed, meanings.recall],
    ["MRR", (result) => result.mrr, fixed, meanings.mrr],
    ["AUC", (result) => result.auc, fixed, meanings.auc],
    ["MPR", (result) => result.mpr, percent, meanings.mpr],
    ["RMSE", (result) => result.rmse, fixed, meanings.rmse],
    ["New users", (result) => groupNdcg(result.new_users), fixed, meanings.fresh],
    ["Returning", (result) => groupNdcg(result.returning_users), fixed, meanings.returning],
    ["Next visit", (result) => result.next_visit?.ndcg, fixed, meanings.visit],
    ["Coverage", (result) => result.coverage, percent, meanings.coverage],
    ["Popular", (result) => result.popular_share, percent, meanings.popular],
    ["Events/s", (result) => result.events_per_second, whole, meanings.speed],
  ]);
}

function byUser({ k, results }) {
  const figure = (name) => (result) => result.per_user[name];
  const columns = [
    [`NDCG@${k}`, figure("ndcg"), fixed],
    ["Graded", figure("graded_ndcg"), fixed, "the NDCG in which better rated items count more."],
    ["Uncut", figure("full_ndcg"), fixed, `the NDCG in which places past ${k} score too.`],
    ["Precision", figure("precision"), fixed, `the share of the first ${k} that the user took.`],
    ["Recall", figure("recall"), fixed],
    ["AUC", figure("auc"), fixed],
    ["Users", figure("users"), whole],
  ];
  const about = `Each user has one list, in which all of their test items are sought. ${HIGHER}`;
  return comparison("By user", results, columns, about);
}

function byItemEvents({ results }) {
  const parts = results[0].by_item_events;
  const heading = ({ from }, index) => {
    const last = parts[index + 1]?.from - 1;
    return from === last ? `${from}` : last ? `${from} to ${last}` : `${from} or more`;
  };
  return comparison(
    "NDCG by the item's earlier events",
    results,
    parts.map((part, index) => [
      heading(part, index),
      (result) => groupNdcg(result.by_item_events[index]),
      fixed,
    ]),
    "The column 0 is for items that nobody had taken yet.",
  );
}

function curves({ log, results }, title, field) {
  const { timeline } = results[0]; // every model is scored on the same events
  let scored = 0;
  const xs = timeline.map((part) => (scored += part.scored));
  const day = (index) => new Date(timeline[index].start * 1000).toISOString().slice(0, 10);
  const chart = html("line-chart", { "aria-label": title }).show({
    xs,
    series: results.map(({ model, timeline }) => ({
      name: model,
      ys: timeline.map((part) => part[field]),
    })),
    xStep: roundStep,
    xTick: compact,
    caption: (index) => count(xs[index], "event") + (log.columns.time ? ` · ${day(index)}` : ""),
  });
  const caption = html(
    "figcaption",
    {},
    title,
    html("span", { class: "quiet" }, " by events scored"),
  );
  return html("figure", {}, caption, chart);
}

export function resultsView(report) {
  const [first] = report.results;
  const legends = report.results.map(({ model }, place) => legend(model, place));
  const charts = () => [
    curves(report, `NDCG@${report.k} so far`, "cumulative"),
    curves(report, `NDCG@${report.k} in each period`, "ndcg"),
  ];
  return html(
    "div",
    { class: "results" },
    first.scored > 0 && html("p", { class: "verdict" }, verdict(report)),
    html("p", { class: "quiet" }, summary(report)),
    first.scored
      ? [html("p", { class: "legends" }, legends), html("div", { class: "charts" }, charts())]
      : html("p", { class: "empty" }, "No event of this log could be scored."),
    byEvent(report),
    first.scored > 0 && byItemEvents(report),
    first.per_user && byUser(report),
    html(
      "ul",
      { class: "notes" },
      notes(report).map((note) => html("li", {}, note)),
    ),
  );
}
