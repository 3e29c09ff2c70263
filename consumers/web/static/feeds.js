// The alerts and the dead letters, newest first.

import { bars } from "./charts.js";
import { state } from "./connection.js";
import { $, fill, html, ruleSides, write } from "./dom.js";
import { counted, moment, percent, whole, words } from "./format.js";
import { showRule } from "./rules.js";

const COLOURS = {
  appeared: "good",
  strengthened: "good",
  weakened: "warn",
  disappeared: "bad",
  error_rise: "bad",
  cut: "warn",
};

function feed(id, entries, about, nothing) {
  fill($(`#${id} .feed`), entries.length ? entries.toReversed() : html("li", { class: "empty" }, nothing));
  write($(`#${id} .heading p`), entries.length ? about : "");
}

const head = (kind, colour, source, when) =>
  html(
    "header",
    {},
    html("span", { class: `badge ${colour}` }, words(kind)),
    html("span", { class: "muted" }, source),
    html("span", { class: "muted push" }, when),
  );

function alertEntry(alert) {
  const { kind, learner, seq, time, message, before, after, measure = "error" } = alert;
  const colour = COLOURS[kind] ?? "accent";
  const figures = [
    { name: "before", value: before?.[measure], kind: "faint" },
    { name: "after", value: after?.[measure], kind: colour },
  ];
  return html(
    "li",
    {},
    head(kind, colour, learner, time ? moment(time) : `record ${whole(seq)}`),
    alert.antecedent && html("p", {}, ruleSides(alert)),
    figures.every(({ value }) => value != null) && bars(figures, percent, measure === "confidence" ? 1 : 0),
    html(
      "p",
      { class: "muted" },
      html("span", { title: alert.related?.join("\n") ?? "" }, message),
      alert.antecedent && [" ", html("button", { class: "link", click: () => showRule(alert) }, "Find the rule")],
    ),
  );
}

function deadLetterEntry({ seq, kind, reason, source, value }) {
  const place = `${source.topic}, partition ${source.partition}, offset ${source.offset}`;
  const text = value == null ? null : html("code", {}, value);
  return html("li", {}, head(kind, "bad", place, `record ${whole(seq)}`), html("p", {}, reason), text);
}

export function drawAlerts() {
  const { alerts } = state;
  const latest = ({ kind, learner, time, message }) => [
    html("span", { class: `badge ${COLOURS[kind] ?? "accent"}` }, time ? `Alert at ${moment(time)}` : "Latest alert"),
    `${learner}: ${message}`,
  ];
  fill($("#latest-alert"), alerts.slice(-1).map(latest));
  feed("alerts", alerts.map(alertEntry), "Newest first", "Nothing has changed so far.");
}

export function drawDeadLetters() {
  const { dead_letters: letters } = state;
  const about = `The last ${counted(letters.length, "record")} that could not be used`;
  feed("dead-letters", letters.map(deadLetterEntry), about, "No recent record was unusable.");
}
