// The panels of one learner that answers events.

import { bars, calibrationChart, timeChart } from "./charts.js";
import { learners, series } from "./connection.js";
import { $, Choice, empty, facts, fill, html, write } from "./dom.js";
import { brief, counted, duration, figure, fixed, percent, roundPercent, whole, words } from "./format.js";

const NO_LABELS = "No labels yet";
/** For the learners that do not classify: a title, what it shows, and the figures to plot. */
const TRENDS = {
  regressor: [
    "Error",
    "Over recent labels; lower is better",
    [
      ["mae", "mean absolute", "accent"],
      ["rmse", "root mean squared", "good"],
      ["baseline_mae", "of guessing the mean", "dashed warn"],
    ],
  ],
  anomaly: ["Anomaly score", "The mean over recent events", [["mean_score", "score", "accent"]]],
};

let span;
const tabs = new Choice($("#model-tabs"), () => drawModels(span));
const lossKind = new Choice($("#loss-kind"), () => drawModels(span));

export const isModel = (view) => view.kind === "classifier" || Object.hasOwn(TRENDS, view.kind);

export function drawModels(seconds) {
  span = seconds;
  const views = learners().filter(isModel);
  if (!views.length) return;
  tabs.offer(views.map(({ name }) => name));
  const view = views.find(({ name }) => name === tabs.value);
  const classifies = view.kind === "classifier";
  const done =
    "labels" in view ? `${counted(view.labels, "label")} learned` : `${counted(view.scored, "event")} scored`;
  write($("#model-about"), `${view.type} · ${done}`);

  const panels = {
    calibration: classifies && calibration,
    confusion: classifies && confusion,
    weights: Object.keys(view.member_weights ?? {}).length > 0 && weights,
    decisions: view.decisions && decisions,
    late: view.late && lateLabels,
    outliers: view.highest && outliers,
    failures: view.failures > 0 && failures,
  };
  // All are shown or hidden first, because a chart measures its card.
  $("#accuracy").parentElement.hidden = !classifies;
  $("#trend").hidden = classifies;
  for (const [id, panel] of Object.entries(panels)) $(`#${id}`).hidden = !panel;
  for (const [id, panel] of Object.entries(panels).filter(([, panel]) => panel)) {
    const body = $(`#${id} > div`);
    const [about, ...content] = panel(view, body.clientWidth);
    write($(`#${id} header p`), about);
    fill(body, content);
  }
  (classifies ? accuracyAndLoss : trend)(view);
}

/** One figure of the learner on show, over time. */
const of = (figure, convert = (value) => value) =>
  series(span, ({ learners: { [tabs.value]: figures } }) =>
    figures?.[figure] == null ? null : convert(figures[figure]),
  );

function trend(view) {
  const [title, about, figures] = TRENDS[view.kind];
  write($("#trend h3"), title);
  write($("#trend p"), about);
  const lines = figures.map(([key, name, kind]) => ({ name, kind, points: of(key) }));
  timeChart($("#trend .plot"), lines, { format: brief, nothing: "Nothing to show yet" });
}

function accuracyAndLoss({ name }) {
  const model = (figure) => ({ name, kind: "accent", points: of(figure) });
  const baselines = (convert) => [
    { name: "majority class", kind: "dashed warn", points: of("majority", convert) },
    { name: "last label", kind: "dashed faint", points: of("last_label", convert) },
  ];
  const shares = { format: percent, tickFormat: roundPercent, nothing: NO_LABELS };
  timeChart($("#accuracy .plot"), [model("accuracy"), ...baselines()], shares);
  // A guess without doubt has a Brier score of 2 for each miss, and no finite log loss.
  const rivals =
    lossKind.value === "brier"
      ? baselines((accuracy) => 2 * (1 - accuracy))
      : [{ name: "class frequencies", kind: "dashed warn", points: of("entropy") }];
  timeChart($("#loss .plot"), [model(lossKind.value), ...rivals], { format: figure, nothing: NO_LABELS });
}

function calibration({ calibration: bins, recent }, width) {
  if (!bins.length) return ["How often its answers are right", empty(NO_LABELS)];
  const about = `How often it is right; off by ${percent(recent.calibration_error)}`;
  return [about, html("div", { class: "plot" }, calibrationChart(bins, width))];
}

function confusion({ classes, class_total: total, class_counts: counts, confusion: table }) {
  const about = total > classes.length ? `The ${classes.length} commonest of ${total} classes` : "Over all labels";
  if (!classes.length) return [about, empty(NO_LABELS)];
  // With many classes the columns have room only for the rows' numbers.
  const few = classes.length <= 4;
  const heading = (k, scope) =>
    html(
      "th",
      { scope, title: classes[k] },
      !few && `${k + 1} `,
      (few || scope === "row") && html("bdi", {}, classes[k]),
    );
  const cell = (count, row, column) => {
    const share = counts[row] ? count / counts[row] : 0;
    const style = { "--share": Math.sqrt(share), "--tint": row === column ? "var(--accent)" : "var(--bad)" };
    const title = `${whole(count)}, or ${percent(share)} of ${classes[row]}`;
    return html("td", { style, title }, brief(count), html("small", {}, percent(share)));
  };
  const axis = (text, colspan = 1) => html("th", { class: "axis", colspan }, text);
  const matrix = html(
    "table",
    { class: few ? "confusion few" : "confusion", style: { "--classes": classes.length } },
    html("tr", {}, axis(""), axis("predicted", classes.length)),
    html(
      "tr",
      {},
      axis("label"),
      classes.map((_, column) => heading(column, "col")),
    ),
    table.map((counts, row) =>
      html(
        "tr",
        {},
        heading(row, "row"),
        counts.map((count, column) => cell(count, row, column)),
      ),
    ),
  );
  return [about, matrix];
}

function weights({ member_weights: members }) {
  const label = (name) => (/^\d+$/.test(name) ? `member ${name}` : words(name));
  const rows = Object.entries(members).map(([name, value]) => ({ name: label(name), value }));
  return ["Each member's say in the answer", bars(rows, fixed)];
}

function decisions({ decisions: account }) {
  const { actions, costed_events: costed, realised_cost: realised, fixed_action_costs: rivals } = account;
  const taken = Object.entries(actions).filter(([name, count]) => count || name in rivals);
  const costs = [
    { name: "realised", value: realised / costed, kind: "good" },
    ...Object.entries(rivals).map(([name, cost]) => ({ name: `always ${name}`, value: cost / costed, kind: "faint" })),
  ];
  return [
    `Costs over ${counted(costed, "label")}`,
    html("h4", {}, "Actions taken"),
    bars(
      taken.map(([name, value]) => ({ name, value })),
      whole,
    ),
    costed > 0 && [html("h4", {}, "Cost of an event"), bars(costs, figure)],
  ];
}

function lateLabels({ late }) {
  const outcomes = (counts, title) => {
    const rows = Object.entries(counts)
      .map(([name, value]) => ({ name: words(name), value }))
      .filter(({ value }) => value);
    return rows.length > 0 && [html("h4", {}, title), bars(rows, whole)];
  };
  const rows = [
    ["Events waiting", whole(late.pending)],
    ["Mean delay", duration(late.mean_delay_seconds)],
    ["Share of events kept", percent(late.sample_ratio)],
  ];
  return [
    "Joined to their events by id",
    facts(rows),
    outcomes(late.labels, "Labels"),
    outcomes(late.events, "Events"),
  ];
}

function outliers({ highest, flagged }) {
  const rows = highest.map(({ id, seq, score }) => ({
    name: id == null ? `record ${seq}` : JSON.stringify(id),
    value: score,
  }));
  return [
    `Of recent events, by id${flagged == null ? "" : `; ${whole(flagged)} flagged in all`}`,
    rows.length ? bars(rows, figure) : empty("No scores yet"),
  ];
}

function failures({ failures: count, last_error: error }) {
  return [`The plugin has raised ${counted(count, "error")}. The last:`, html("code", { class: "bad" }, error)];
}
