// <line-chart>, which draws every curve of the dashboard and of the HTML report.

import { compact, html, svg } from "./dom.js";

const MARGIN = { top: 10, right: 12, bottom: 24, left: 42 };
const LEAST_TICK_GAP = { x: 70, y: 32 };
const COLOURS = 8;

/** The classes of the series at this place. Past the last colour, lines are dashed. */
export const seriesClass = (place) =>
  `series-${place % COLOURS}${place < COLOURS ? "" : " dashed"}`;

export const legend = (name, place) =>
  html("span", { class: `legend ${seriesClass(place)}` }, html("bdi", {}, name));

/** The least of 1, 2, 5, 10, 20 and so on that is at least this. */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

const scale = (low, high, start, end) => (value) =>
  start + (end - start) * (high > low ? (value - low) / (high - low) : 0.5);

const pathOf = (points) =>
  `M${points.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L")}`;

/** A curve with no axes, stretched to its box. */
export function sparkline(values) {
  const x = scale(0, values.length - 1, 0, 100);
  const y = scale(0, 1.3 * Math.max(...values) || 1, 99, 0);
  const line = pathOf(values.map((value, index) => [x(index), y(value)]));
  return svg(
    "svg",
    { class: "series-0", viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
    svg("path", { class: "area", d: `${line}V100H${x(0)}Z` }),
    svg("path", { class: "line", d: line }),
  );
}

class LineChart extends HTMLElement {
  #data;
  #scales;
  #chosen = null; // the index under the pointer or the arrow keys
  #curves = svg("g", { class: "curves" });
  #axes = svg("g");
  #cursor = svg("g");
  #picture = svg("svg", { "aria-hidden": true }, this.#axes, this.#curves, this.#cursor);
  #readout = html("div", { class: "readout", "aria-live": "polite" });
  #resizing = new ResizeObserver(() => this.#draw());

  connectedCallback() {
    Object.assign(this, { tabIndex: 0, role: "group" });
    this.replaceChildren(this.#picture, this.#readout);
    this.#resizing.observe(this);
    this.onpointermove = this.onpointerdown = (event) => this.#point(event);
    this.onkeydown = (event) => this.#step(event);
    this.onblur = () => this.#choose(null);
    this.onpointerleave = (event) => event.pointerType === "mouse" && this.#choose(null);
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
  }

  /**
   * xs: rising numbers. series: [{name, ys}], with a y for each x.
   * xStep(least) gives the distance between ticks, xTick(x, step) a tick's text, and
   * caption(index) the readout's first line. yText(y) may give a value's text there.
   */
  show(data) {
    this.#data = data;
    this.#draw();
    return this;
  }

  #draw() {
    if (!this.#data || !this.clientWidth) return;
    const { xs, series, xStep, xTick } = this.#data;
    const { left, top } = MARGIN;
    // Printing changes the width with no chance to draw again, so the picture must scale.
    this.#picture.setAttribute("viewBox", `0 0 ${this.clientWidth} ${this.clientHeight}`);
    const [right, bottom] = [this.clientWidth - MARGIN.right, this.clientHeight - MARGIN.bottom];
    const highest = Math.max(...series.map(({ ys }) => Math.max(...ys))) || 1;
    const up = roundStep((highest * LEAST_TICK_GAP.y) / (bottom - top));
    const across = xStep(Math.max(1, ((xs.at(-1) - xs[0]) * LEAST_TICK_GAP.x) / (right - left)));
    const ceiling = Math.ceil(highest / up) * up;
    const x = scale(xs[0], xs.at(-1), left, right);
    const y = scale(0, ceiling, bottom, top);
    this.#scales = { x, y, top, bottom };

    const decimals = -Math.floor(Math.log10(up));
    const yTick = (value) => (decimals > 0 ? value.toFixed(decimals) : compact(value));
    const levels = multiples(up, 0, ceiling).flatMap((value) => [
      svg("path", { class: "rule", d: `M${left},${Math.round(y(value)) + 0.5}H${right}` }),
      svg("text", { class: "y", x: left - 8, y: y(value) }, yTick(value)),
    ]);
    const ticks = multiples(across, xs[0], xs.at(-1))
      .filter((value) => x(value) < right - 12)
      .map((value) =>
        svg("text", { class: "x", x: x(value), y: bottom + 18 }, xTick(value, across)),
      );
    const curves = series.map(({ ys }, place) => {
      const line = pathOf(ys.map((value, index) => [x(xs[index]), y(value)]));
      return svg(
        "g",
        { class: `curve ${seriesClass(place)}` },
        place === 0 && svg("path", { class: "area", d: `${line}V${bottom}H${x(xs[0])}Z` }),
        svg("path", { class: "line", d: line }),
        svg("circle", { cx: x(xs.at(-1)), cy: y(ys.at(-1)), r: 4 }),
      );
    });
    this.#axes.replaceChildren(...levels, ...ticks);
    this.#curves.replaceChildren(...curves.reverse()); // the first series on top
    this.#choose(this.#chosen);
  }

  #point(event) {
    const pointer = event.clientX - this.getBoundingClientRect().left;
    const distances = this.#data.xs.map((value) => Math.abs(this.#scales.x(value) - pointer));
    this.#choose(distances.indexOf(Math.min(...distances)));
  }

  #step(event) {
    const last = this.#data.xs.length - 1;
    const now = this.#chosen ?? last + 1;
    const moves = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: last, Escape: null };
    if (!(event.key in moves)) return;
    event.preventDefault();
    this.#choose(moves[event.key]);
  }

  #choose(wanted) {
    this.#cursor.replaceChildren();
    this.#readout.replaceChildren();
    this.#chosen = wanted;
    if (wanted === null) return;
    const { xs, series, caption, yText = (value) => value.toFixed(4) } = this.#data;
    const { x, y, top, bottom } = this.#scales;
    const index = (this.#chosen = Math.max(0, Math.min(wanted, xs.length - 1)));
    const cx = x(xs[index]);
    this.#cursor.append(svg("path", { class: "cursor", d: `M${cx},${top}V${bottom}` }));
    this.#readout.append(html("p", { class: "quiet" }, caption(index)));
    series.forEach(({ name, ys }, place) => {
      this.#cursor.append(svg("circle", { class: seriesClass(place), cx, cy: y(ys[index]), r: 4 }));
      this.#readout.append(html("p", {}, legend(name, place), html("b", {}, yText(ys[index]))));
    });
    const beside = cx > this.clientWidth / 2 ? cx - this.#readout.offsetWidth - 12 : cx + 12;
    const room = this.clientWidth - this.#readout.offsetWidth;
    this.#readout.style.left = `${Math.max(0, Math.min(beside, room))}px`;
  }
}

customElements.define("line-chart", LineChart);
