// A replay's report in words: what was run, which model won, and what to beware of.

import { count, listed, percent, whole } from "./dom.js";

const NOTABLE_TIES = 0.05;

/** Each interval is for the difference from the first model, so only those pairs are judged. */
export function verdict({ k, results }) {
  const [first, ...others] = results;
  const names = (some) => listed(some.map(({ model }) => model));
  const top = Math.max(...results.map(({ ndcg }) => ndcg));
  const best = results.filter(({ ndcg }) => ndcg === top);
  const score = `NDCG@${k} of ${top.toFixed(4)}`;
  if (!others.length) return `${first.model} has an ${score}.`;
  if (best.length > 1) return `${names(best)} tie, with an ${score}.`;
  const [winner] = best;
  const isClear = ({ difference: { low, high } }) => low !== null && (low > 0 || high < 0);
  const won = `${winner.model} won, with an ${score}.`;
  const lead = (rivals, clear) =>
    `Its lead over ${names(rivals)} ${clear ? "is unlikely to be" : "could be"} chance.`;
  if (winner !== first) return `${won} ${lead([first], isClear(winner))}`;
  const close = others.filter((other) => !isClear(other));
  return `${won} ${close.length ? lead(close, false) : lead(others, true)}`;
}

export function summary(report) {
  const { log, results, protocol, split, include_seen, score_types, baskets, seed } = report;
  return [
    ...["event", "user", "item"].map((noun) => count(log[`${noun}s`], noun)),
    `${whole(results[0].scored)} scored`,
    `${protocol} protocol`,
    split !== "none" && `${split} split with ${percent(report.test_share)} for testing`,
    include_seen && "seen items included",
    score_types && `only ${score_types} scored`,
    baskets && "baskets ranked whole",
    `seed ${seed}`,
    `driftrec ${report.version}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

export function notes({ log, results, baskets, changed_weights: changed = {} }) {
  const weights = Object.entries(changed).map(([type, weight]) => `${type} = ${weight}`);
  const columns = Object.entries(log.columns).map(([role, name]) => `${role} = ${name}`);
  return [
    weights.length && `Changed weights: ${weights.join(", ")}.`,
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
