// The graph of each Bayesian network, with parents above their children.

import { learners } from "./connection.js";
import { $, empty, fill, html, svg } from "./dom.js";
import { counted } from "./format.js";

const [NODE_HEIGHT, ROW_GAP, NODE_GAP, LONGEST_NAME] = [28, 44, 14, 22];

let drawn;

export const isNetwork = (view) => Array.isArray(view.network?.edges);

export function drawNetworks() {
  const [views, holder] = [learners().filter(isNetwork), $("#networks .cards")];
  const shape = JSON.stringify([innerWidth, views.map(({ name, network }) => [name, network.variables, network.edges])]);
  if (shape === drawn) return;
  drawn = shape;
  const plots = views.map(() => html("div", { class: "graph" }));
  const card = ({ name, network: { variables, edges } }, index) => {
    const about = `${counted(variables.length, "variable")} and ${counted(edges.length, "edge")}, from parent to child`;
    return html("article", { class: "card wide" }, html("header", {}, html("h3", {}, name), html("p", {}, about)), plots[index]);
  };
  fill(holder, views.map(card));
  views.forEach(({ network }, index) =>
    fill(plots[index], network.variables.length ? graph(network, plots[index].clientWidth) : empty("No variables yet")));
}

/** Rows of nodes: each below all its parents, and near them. A row that is too wide goes on in the next. */
function layOut(names, edges, room) {
  const nodes = new Map(names.map((name) => [name, { name, parents: [], children: 0 }]));
  for (const [parent, child] of edges) {
    nodes.get(child).parents.push(nodes.get(parent));
    nodes.get(parent).children += 1;
  }
  const depth = (node) => (node.depth ??= Math.max(-1, ...node.parents.map(depth)) + 1);
  const levels = Map.groupBy(nodes.values(), (node) => (node.parents.length || node.children ? depth(node) : names.length));
  const pull = ({ parents }) => parents.reduce((sum, { x }) => sum + x, 0) / (parents.length || 1);
  let y = NODE_HEIGHT / 2 + 1;
  for (const level of [...levels.keys()].sort((a, b) => a - b)) {
    const rows = [{ nodes: [], width: 0 }];
    for (const node of levels.get(level).sort((a, b) => pull(a) - pull(b))) {
      const letters = [...node.name];
      node.text = letters.length > LONGEST_NAME ? `${letters.slice(0, LONGEST_NAME - 1).join("")}…` : node.name;
      node.width = 22 + 7 * node.text.length;
      if (rows.at(-1).width + node.width > room) rows.push({ nodes: [], width: 0 });
      node.x = rows.at(-1).width + node.width / 2;
      rows.at(-1).nodes.push(node);
      rows.at(-1).width += node.width + NODE_GAP;
    }
    for (const row of rows) {
      const spare = (room - row.width + NODE_GAP) / 2;
      const drift = row.nodes.reduce((sum, node) => sum + (node.parents.length ? pull(node) - room / 2 : 0), 0);
      const shift = spare + Math.max(Math.min(drift / row.nodes.length, spare - 1), 1 - spare);
      for (const node of row.nodes) Object.assign(node, { x: node.x + shift, y });
      y += NODE_HEIGHT + ROW_GAP;
    }
  }
  return [nodes, y - ROW_GAP - NODE_HEIGHT / 2 + 1];
}

function graph({ variables, edges, targets = [] }, width) {
  const [nodes, height] = layOut(variables, edges, width);
  const edge = ([parent, child]) => {
    const [from, to] = [nodes.get(parent), nodes.get(child)];
    const lean = (node, other) => node.x + Math.max(Math.min((other.x - node.x) / 8, node.width / 3), -node.width / 3);
    const [x1, x2, y1, y2] = [lean(from, to), lean(to, from), from.y + NODE_HEIGHT / 2, to.y - NODE_HEIGHT / 2 - 6];
    // An edge that passes other rows bows out, so that it does not seem to join their nodes.
    const bow = y2 - y1 > ROW_GAP && Math.abs(x2 - x1) < 90 ? (x2 < x1 ? -110 : 110) : 0;
    const d = `M${x1},${y1}C${x1 + bow},${y1 + 24} ${x2 + bow},${y2 - 24} ${x2},${y2}`;
    return svg("path", { class: "edge", d, "marker-end": "url(#arrow)" }, svg("title", {}, `${parent} → ${child}`));
  };
  const box = ({ name, text, x, y, width }) =>
    svg(
      "g",
      { class: targets.includes(name) ? "target" : "" },
      svg("title", {}, name),
      svg("rect", { x: x - width / 2, y: y - NODE_HEIGHT / 2, width, height: NODE_HEIGHT, rx: 8 }),
      svg("text", { x, y }, text),
    );
  const tip = { id: "arrow", markerWidth: 6, markerHeight: 6, refX: 0.5, refY: 3, orient: "auto", markerUnits: "userSpaceOnUse" };
  const marker = svg("marker", tip, svg("path", { d: "M0,0L6,3L0,6Z" }));
  return svg("svg", { width, height, role: "img", "aria-label": "The network's graph" }, marker, edges.map(edge), [...nodes.values()].map(box));
}
