// The panels that show /stats.

import { legend, sparkline } from "./chart.js";
import {
  compact,
  count,
  duration,
  find,
  html,
  rounded,
  table,
  terms,
  update,
  whole,
} from "./dom.js";

const ROLLING_POINTS = 10; // as in engine/learners/live_ndcg.py, so the curve ends at `online_ndcg`
const SPARK_POINTS = 60;
const DAY = 86400;
const CLOCK_STEPS = [1, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 10800, 21600, 43200];
const APP_ROUTES = ["recommend", "similar", "trending", "events", "merge"];
const STORES = { redis: "Redis", sqlite: "Embedded" };

const rates = [];
const milliseconds = (value) => `${value < 10 ? rounded(value) : whole(value)}\u00a0ms`;
const bytes = (size) => {
  const power = Math.min(3, Math.floor(Math.log10(size) / 3));
  return `${rounded(size / 1000 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
};

function showTile(id, value, detail, isWorrying = false) {
  find(`#${id} strong`).textContent = value;
  find(`#${id} p`).textContent = detail;
  find(`#${id}`).classList.toggle("worrying", isWorrying);
}

function showRate({ events_per_second: rate, backlog }) {
  const waiting = backlog ? `${whole(backlog)} waiting to be stored` : "No backlog";
  showTile("rate", rate < 10 ? rounded(rate) : compact(rate), waiting);
  if (rates.push(rate) > SPARK_POINTS) rates.shift();
  find("#rate svg")?.remove();
  find("#rate").append(sparkline(rates));
}

function showLatency({ latency_ms }) {
  const routes = APP_ROUTES.filter((route) => route in latency_ms).map((route) => [
    route,
    latency_ms[route],
  ]);
  if (!routes.length) {
    showTile("latency", "–", "No requests in the last minute");
    return find("#routes").replaceChildren();
  }
  const [route, { p50, p99 }] = routes[0];
  showTile("latency", milliseconds(p50), `/${route}, p99\u00a0${milliseconds(p99)}`);
  const rows = routes.map(([route, { requests, p50, p99 }]) => [
    `/${route}`,
    compact(requests),
    milliseconds(p50),
    milliseconds(p99),
  ]);
  find("#routes").replaceChildren(table("Latency", ["Last minute", "Calls", "p50", "p99"], rows));
}

function showStore(stats) {
  const { snapshot_age_seconds: age, snapshot_failures: failures, lag_entries: behind } = stats;
  const size = age === null ? "The log holds every write" : bytes(stats.snapshot_bytes);
  const failed = failures ? `; ${count(failures, "attempt")} failed` : "";
  showTile("snapshot", age === null ? "None yet" : duration(age), size + failed, failures > 0);
  if (stats.store_error) return showTile("lag", "Unknown", "The log cannot be read", true);
  const lag = behind ? `${count(behind, "entry", "entries")} behind` : "Caught up";
  showTile("lag", `${rounded(stats.lag_seconds)} s`, lag, stats.lag_seconds > 1);
}

function showTypes({ types, type_weights: meanings }) {
  const rows = Object.entries(meanings).map(([name, { weight, known }]) => [
    known ? name : html("span", {}, name, html("span", { class: "unknown" }, " not known")),
    compact(types[name]),
    String(weight),
  ]);
  update(find("#types"), rows.length && table("Event types", ["Type", "Events", "Weight"], rows));
}

function rolling(timeline, field) {
  return timeline.map((_, index) => {
    const points = timeline.slice(Math.max(0, index + 1 - ROLLING_POINTS), index + 1);
    const sum = (value) => points.reduce((total, point) => total + value(point), 0);
    return sum((point) => point[field] * point.scored) / sum((point) => point.scored);
  });
}

function clockTick(seconds, step) {
  const time = { timeStyle: step < 60 ? "medium" : "short", hourCycle: "h23" };
  const style = step < DAY ? time : { month: "short", day: "numeric" };
  return new Date(seconds * 1000).toLocaleString([], style);
}

function showAccuracy({ model, online_ndcg, trending_ndcg, online_timeline: timeline }) {
  find("#curve").hidden = !timeline.length;
  find("#no-curve").hidden = timeline.length > 0;
  if (!timeline.length) return find("#scores").replaceChildren();
  const [name] = model.split(":");
  const scores = [
    [legend(name, 0), online_ndcg.toFixed(3)],
    [legend("trending", 1), trending_ndcg.toFixed(3)],
  ];
  if (trending_ndcg) scores.push(["ratio", `${(online_ndcg / trending_ndcg).toFixed(1)}×`]);
  find("#scores").replaceChildren(...terms(scores));
  find("#curve").show({
    xs: timeline.map((point) => point.start),
    series: [
      { name, ys: rolling(timeline, "ndcg") },
      { name: "trending", ys: rolling(timeline, "trending_ndcg") },
    ],
    xStep: (least) => CLOCK_STEPS.find((step) => step >= least) ?? DAY * Math.ceil(least / DAY),
    xTick: clockTick,
    caption: (index) => new Date(timeline[index].start * 1000).toLocaleString(),
  });
}

function showFirstStep({ events }) {
  find("#first-step").hidden = events > 0;
  find("#next-events").hidden = !events;
  const key = find("#lock").hidden ? "" : "DRIFTREC_API_KEY=$KEY ";
  update(find("#example"), `${key}driftrec send events.csv --url ${new URL(".", location)}`);
}

export function showStats(stats) {
  showRate(stats);
  showLatency(stats);
  showStore(stats);
  showTypes(stats);
  showAccuracy(stats);
  find("#totals").replaceChildren(
    ...terms([
      ["Events", whole(stats.events)],
      ["Users", whole(stats.users)],
      ["Items", whole(stats.items)],
      ["Model", stats.model],
      ["Store", STORES[stats.store]],
      ["Uptime", duration(stats.uptime_seconds)],
    ]),
  );
  showFirstStep(stats);
}
