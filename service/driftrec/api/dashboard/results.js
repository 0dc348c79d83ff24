// A replay's report as curves and tables, for the dashboard's race and for `replay --report`.

import { legend, roundStep, seriesClass } from "./chart.js";
import { compact, count, html, percent, table, whole } from "./dom.js";

const NOTABLE_TIES = 0.05;

const fixed = (value) => value.toFixed(4);
const signed = (value) => (value < 0 ? "−" : "+") + fixed(Math.abs(value));
const groupNdcg = (group) => (group.scored ? group.ndcg : null);
const interval = ({ ndcg, low, high }) => [
  signed(ndcg),
  low !== null && html("small", {}, `${signed(low)} to ${signed(high)}`),
];

/** Each column is a heading, its value in a result, and its format. Empty ones are left out. */
function comparison(label, results, columns) {
  const shown = columns.filter(([, value]) => results.some((result) => value(result) != null));
  const rows = results.map((result, place) => [
    legend(result.model, place),
    ...shown.map(([, value, format]) =>
      value(result) == null ? "" : format(value(result), place),
    ),
  ]);
  return table(label, [label, ...shown.map(([heading]) => heading)], rows);
}

function byEvent({ k, results }) {
  const best = Math.max(...results.map((result) => result.ndcg));
  const withBar = (ndcg, place) => {
    const bar = html("i", { class: seriesClass(place) });
    bar.style.width = `${(100 * ndcg) / (best || 1)}%`;
    const figure = html(ndcg === best && best ? "b" : "span", {}, fixed(ndcg));
    return html("span", { class: "measured" }, figure, html("span", { class: "bar" }, bar));
  };
  return comparison("Model", results, [
    [`NDCG@${k}`, (result) => result.ndcg, withBar],
    ["Gap to the first (95%)", (result) => result.difference, interval],
    ["Recall", (result) => result.recall, fixed],
    ["MRR", (result) => result.mrr, fixed],
    ["AUC", (result) => result.auc, fixed],
    ["MPR", (result) => result.mpr, percent],
    ["RMSE", (result) => result.rmse, fixed],
    ["New users", (result) => groupNdcg(result.new_users), fixed],
    ["Returning", (result) => groupNdcg(result.returning_users), fixed],
    ["Coverage", (result) => result.coverage, percent],
    ["Popular", (result) => result.popular_share, percent],
    ["Events/s", (result) => result.events_per_second, whole],
  ]);
}

function byUser({ k, results }) {
  return comparison("By user", results, [
    [`NDCG@${k}`, (result) => result.per_user.ndcg, fixed],
    ["Graded", (result) => result.per_user.graded_ndcg, fixed],
    ["Uncut", (result) => result.per_user.full_ndcg, fixed],
    ["Precision", (result) => result.per_user.precision, fixed],
    ["Recall", (result) => result.per_user.recall, fixed],
    ["AUC", (result) => result.per_user.auc, fixed],
    ["Users", (result) => result.per_user.users, whole],
  ]);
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

function summary({ log, results, protocol, split, include_seen, score_types, baskets, seed }) {
  return [
    ...["event", "user", "item"].map((noun) => count(log[`${noun}s`], noun)),
    `${whole(results[0].scored)} scored`,
    `${protocol} protocol`,
    split !== "none" && `${split} split`,
    include_seen && "seen items included",
    score_types && `only ${score_types} scored`,
    baskets && "baskets ranked whole",
    `seed ${seed}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function notes({ log, results, baskets }) {
  const columns = Object.entries(log.columns).map(([role, name]) => `${role} = ${name}`);
  return [
    "New users and Returning split the NDCG by whether the user had a history. Coverage is the " +
      "share of items in sampled lists, and Popular the share of their places that the top 1% take.",
    columns.length && `Columns: ${columns.join(", ")}.`,
    columns.length &&
      !log.columns.time &&
      "There is no time column, so the events are in the file's order. If the file is sorted by " +
        "user or by item, these figures mislead.",
    log.skipped && `Skipped ${count(log.skipped, "row")} with no user or item.`,
    log.ratings,
    log.described_items && `The catalogue describes ${count(log.described_items, "item")}.`,
    log.tied_share >= NOTABLE_TIES &&
      !baskets &&
      `${percent(log.tied_share)} of events share their time with another, and are taken in file order.`,
    ...results.map(({ note }) => note && `Note: ${note}.`),
  ].filter(Boolean);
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
