// Charts in SVG. A series is a list of [time, value] pairs, in which a null value is a gap.

import { empty, fill, html, svg } from "./dom.js";
import { clock, percent, roundPercent, whole } from "./format.js";

const TIME_STEPS = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];

const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);
const known = (points) => points.filter(([, value]) => value != null);

/** Round values, about three steps apart, that enclose the range. */
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) / 10 || 1) / 3;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= rough * 0.8);
  const last = low || high ? Math.ceil(high / step - 1e-9) : 1;
  const first = Math.min(Math.floor(low / step + 1e-9), last - 1);
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

/** The path of each stretch without a gap, and where it starts and ends. */
function stretches(points, x, y) {
  const found = [[]];
  for (const [time, value] of points) {
    if (value == null) found.push([]);
    else found.at(-1).push([x(time).toFixed(1), y(value).toFixed(1)]);
  }
  return found
    .filter((run) => run.length)
    .map((run) => ({ path: `M${run.join("L")}h0`, from: run[0][0], to: run.at(-1)[0] }));
}

const line = (runs, kind = "") => svg("path", { class: `line ${kind}`, d: runs.map((run) => run.path).join("") });

export function sparkline(points, colour = "accent") {
  const values = known(points).map(([, value]) => value);
  if (!values.length) return null;
  const x = scale(points[0][0], points.at(-1)[0], 0, 300);
  const runs = stretches(points, x, scale(0, Math.max(...values) * 1.1, 39, 1));
  const area = runs.map((run) => `${run.path}L${run.to},40L${run.from},40Z`).join("");
  const frame = { class: colour, viewBox: "0 0 300 40", preserveAspectRatio: "none", "aria-hidden": true };
  return svg("svg", frame, svg("path", { class: "area", d: area }), line(runs));
}

/** Lines over time. The legend gives the latest values, or those under the pointer. */
export function timeChart(holder, series, { format, tickFormat = format, height = 160, nothing }) {
  const all = series.flatMap(({ points }) => known(points));
  if (!all.length) return fill(holder, empty(nothing));
  const [times, values] = [0, 1].map((part) => all.map((point) => point[part]));
  const end = Math.max(...times);
  const start = Math.min(...times, end - 20);
  const levels = ticks(Math.min(...values), Math.max(...values));
  const [width, left] = [holder.clientWidth, 42];
  const x = scale(start, end, left, width - 6);
  const y = scale(levels[0], levels.at(-1), height - 22, 8);
  const step = TIME_STEPS.find((seconds) => x(start + seconds) - left >= 80) ?? end - start;
  const marks = [];
  for (let time = Math.ceil(start / step) * step; x(time) < width - 26; time += step) marks.push(time);

  const legend = html("div", { class: "legend" });
  const cursor = svg("g");
  function read() {
    const at = holder.pointerX == null ? end : scale(left, width - 6, start, end)(holder.pointerX);
    const time = Math.max(Math.min(at, end), start);
    const picked = series.map(({ points }) => points.findLast((point) => point[0] <= time)?.[1]);
    const entries = series.map(({ name, kind }, index) =>
      html("span", {}, html("i", { class: kind }), name, html("b", {}, format(picked[index]))),
    );
    fill(legend, entries, holder.pointerX != null && html("span", { class: "push" }, clock(time)));
    const dots = series.map(
      ({ kind }, index) =>
        picked[index] != null && svg("circle", { class: `dot ${kind}`, cx: x(time), cy: y(picked[index]), r: 3.5 }),
    );
    fill(cursor, svg("line", { class: "grid", x1: x(time), x2: x(time), y1: 8, y2: height - 22 }), dots);
  }
  holder.onpointermove = holder.onpointerleave = ({ type, clientX }) => {
    holder.pointerX = type === "pointermove" ? clientX - holder.getBoundingClientRect().left : null;
    read();
  };
  read();
  const picture = svg(
    "svg",
    { width, height, role: "img", "aria-label": `${series.map(({ name }) => name).join(", ")} over time` },
    levels.map((level) => gridLine(left, width - 6, y(level), tickFormat(level))),
    marks.map((time) => svg("text", { x: x(time), y: height - 4, "text-anchor": "middle" }, clock(time, step < 60))),
    series.toReversed().map(({ points, kind }) => line(stretches(points, x, y), kind)),
    cursor,
  );
  return fill(holder, legend, picture);
}

const gridLine = (left, right, y, label) => [
  svg("line", { class: "grid", x1: left, x2: right, y1: y, y2: y }),
  svg("text", { x: left - 7, y: y + 4, "text-anchor": "end" }, label),
];

/** How often the top class was right, against the probability given to it. A dot's area follows its labels. */
export function calibrationChart(bins, width, height = 210) {
  const low = Math.min(...bins.flatMap((bin) => [bin.confidence, bin.accuracy])) < 0.5 ? 0 : 0.5;
  const levels = [low, (low + 1) / 2, 1];
  const [x, y] = [scale(low, 1, 42, width - 16), scale(low, 1, height - 36, 10)];
  const most = Math.max(...bins.map((bin) => bin.labels));
  const dot = ({ confidence, accuracy, labels }) =>
    svg(
      "circle",
      { class: "dot accent", cx: x(confidence), cy: y(accuracy), r: 3 + 5 * Math.sqrt(labels / most) },
      svg("title", {}, `Said ${percent(confidence)}, right ${percent(accuracy)} (${whole(labels)} labels)`),
    );
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": "Share right against probability given" },
    levels.map((level) => gridLine(42, width - 16, y(level), roundPercent(level))),
    levels.map((level) => svg("text", { x: x(level), y: height - 20, "text-anchor": "middle" }, roundPercent(level))),
    svg("text", { x: x(levels[1]), y: height - 3, "text-anchor": "middle" }, "probability given to the answer"),
    line(
      stretches(
        [
          [low, low],
          [1, 1],
        ],
        x,
        y,
      ),
      "dashed faint",
    ),
    bins.map(dot),
  );
}

/** Rows of {name, value, kind}. Bars grow from zero, to the left for a negative value. */
export function bars(rows, format, full = 0) {
  const values = rows.map(({ value }) => value ?? 0);
  const place = scale(Math.min(0, ...values), Math.max(full, ...values), 0, 100);
  const row = ({ name, value, kind = value < 0 ? "warn" : "accent" }, index) => {
    const [from, to] = [place(Math.min(values[index], 0)), place(Math.max(values[index], 0))];
    const bar = html("i", { class: kind, style: { "margin-left": `${from}%`, width: `${to - from}%` } });
    return [html("bdi", { title: name }, name), html("span", { class: "track" }, bar), html("b", {}, format(value))];
  };
  return html("div", { class: "bars" }, rows.map(row));
}
