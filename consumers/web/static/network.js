// The graph of each Bayesian network, with parents to the left of their children.

import { learners } from "./connection.js";
import { $, empty, fill, html, svg, write } from "./dom.js";
import { counted, figure, whole } from "./format.js";

const [NODE_HEIGHT, NODE_GAP, SLOT_HEIGHT, LONGEST_NAME] = [26, 10, 10, 22];

let drawn;

export const isNetwork = (view) => "network" in view;

function about({ variables, variable_total: total, edges, mean_surprise: surprise }) {
  const nodes =
    total > variables.length
      ? `The ${variables.length} most connected of ${whole(total)} variables`
      : counted(total, "variable");
  const fit = surprise == null ? "" : `; mean surprise ${figure(surprise)} nats`;
  return `${nodes} and ${counted(edges.length, "edge")}${fit}`;
}

export function drawNetworks() {
  const [views, holder] = [learners().filter(isNetwork), $("#networks .cards")];
  const shape = JSON.stringify([
    innerWidth,
    views.map(({ name, network }) => [name, network.variables, network.edges]),
  ]);
  if (shape !== drawn) {
    const header = (name) => html("header", {}, html("h3", {}, name), html("p"));
    fill(
      holder,
      views.map(({ name }) => html("article", { class: "card wide" }, header(name), html("div", { class: "graph" }))),
    );
  }
  views.forEach(({ network }, index) => {
    const [card, plot] = [holder.children[index], $(".graph", holder.children[index])];
    write($("header p", card), about(network));
    if (shape !== drawn)
      fill(plot, network.variables.length ? graph(network, plot.clientWidth) : empty("No variables yet"));
  });
  drawn = shape;
}

/** Columns of nodes, each to the right of its parents. An edge takes a slot in every column that it passes. */
function arrange(names, edges) {
  const nodes = new Map(names.map((name) => [name, { name, text: shortened(name), before: [], after: [] }]));
  const parents = Map.groupBy(edges, ([, child]) => child);
  const depth = (name) =>
    (nodes.get(name).depth ??= Math.max(-1, ...(parents.get(name) ?? []).map(([parent]) => depth(parent))) + 1);
  names.forEach(depth);
  // A node with more children than parents moves up to them, which makes its edges shorter.
  const children = Map.groupBy(edges, ([parent]) => parent);
  for (const name of [...children.keys()].sort((a, b) => depth(b) - depth(a))) {
    const depths = children.get(name).map(([, child]) => depth(child));
    if (depths.length > (parents.get(name)?.length ?? 0)) nodes.get(name).depth = Math.min(...depths) - 1;
  }
  const routes = edges.map(([parent, child]) => {
    const slots = Array.from({ length: depth(child) - depth(parent) - 1 }, (_, step) => depth(parent) + step + 1);
    const route = [nodes.get(parent), ...slots.map((depth) => ({ depth, before: [], after: [] })), nodes.get(child)];
    route.slice(1).forEach((node, index) => {
      node.before.push(route[index]);
      route[index].after.push(node);
    });
    return route;
  });
  const byDepth = Map.groupBy(new Set([...nodes.values(), ...routes.flat()]), ({ depth }) => depth);
  return [Array.from(byDepth.keys(), (_, depth) => byDepth.get(depth)), routes];
}

function shortened(name) {
  const letters = [...name];
  return letters.length > LONGEST_NAME ? `${letters.slice(0, LONGEST_NAME - 1).join("")}…` : name;
}

/** Stack a column around y = 0, each node near the mean of its neighbours, which leaves few crossings. */
function stack(column, side) {
  const room = (node) => (node.text === undefined ? SLOT_HEIGHT : NODE_HEIGHT + NODE_GAP);
  const pull = (node) =>
    node[side].length ? node[side].reduce((sum, { y }) => sum + y, 0) / node[side].length : (node.y ?? 0);
  const height = column.reduce((sum, node) => sum + room(node), 0);
  let top = -height / 2;
  for (const node of column.sort((a, b) => pull(a) - pull(b))) {
    node.y = top + room(node) / 2;
    top += room(node);
  }
  return height;
}

function graph({ variables, edges, targets }, room) {
  const [columns, routes] = arrange(variables, edges);
  let height = 0;
  for (const side of ["before", "after", "before", "after", "before"]) {
    for (const column of side === "before" ? columns : columns.toReversed())
      height = Math.max(height, stack(column, side));
  }
  const widths = columns.map((column) => 20 + 7.5 * Math.max(...column.map(({ text = "" }) => text.length)));
  const taken = widths.reduce((sum, width) => sum + width, 2);
  const gap = Math.min(Math.max((room - taken) / columns.length, 40), 200);
  const lefts = widths.map((_, depth) => widths.slice(0, depth).reduce((sum, width) => sum + width + gap, 1));

  const edge = (route) => {
    const steps = route.slice(1).map(({ depth, y }, index) => {
      const [left, last] = [lefts[depth], index === route.length - 2];
      const curve = `C${left - gap / 2},${route[index].y} ${left - gap / 2 - 6},${y} ${left - 6},${y}`;
      return last ? curve : `${curve}H${left + widths[depth]}`;
    });
    const [{ name, depth, y }] = route;
    const d = `M${lefts[depth] + widths[depth]},${y}${steps.join("")}`;
    return svg(
      "path",
      { class: "edge", d, "marker-end": "url(#arrow)" },
      svg("title", {}, `${name} → ${route.at(-1).name}`),
    );
  };
  const box = ({ name, text, depth, y }) =>
    svg(
      "g",
      { class: targets.includes(name) ? "target" : "" },
      svg("title", {}, name),
      svg("rect", { x: lefts[depth], y: y - NODE_HEIGHT / 2, width: widths[depth], height: NODE_HEIGHT, rx: 8 }),
      svg("text", { x: lefts[depth] + widths[depth] / 2, y }, text),
    );
  const tip = {
    id: "arrow",
    markerWidth: 6,
    markerHeight: 6,
    refX: 0.5,
    refY: 3,
    orient: "auto",
    markerUnits: "userSpaceOnUse",
  };
  const width = taken + gap * (columns.length - 1);
  return svg(
    "svg",
    { width, height, viewBox: `0 ${-height / 2} ${width} ${height}`, role: "img", "aria-label": "The network's graph" },
    svg("marker", tip, svg("path", { d: "M0,0L6,3L0,6Z" })),
    routes.map(edge),
    columns
      .flat()
      .filter((node) => "name" in node)
      .map(box),
  );
}
