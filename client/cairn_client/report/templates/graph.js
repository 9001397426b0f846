
// Draws the relations that the records list. Each connected group is a tree around one record,
// cut to a size that can be read, so the drawing costs the same for any number of records.

function setUpGraph() {
  const [MOST_NODES, MOST_NEIGHBOURS, GROUPS_AT_ONCE] = [24, 12, 8];
  const [WIDTH, HEIGHT] = matchMedia("(max-width: 44rem)").matches ? [112, 62] : [180, 46];
  const [COLUMN, ROW, MARGIN] = [WIDTH + (WIDTH < 180 ? 80 : 100), HEIGHT + 12, 12];
  // As many columns as fit. `+N` leads to the records beyond them.
  const DEEPEST = Math.max(1, Math.floor((byId("graph").clientWidth - WIDTH - 3 * MARGIN) / COLUMN));
  const neighbours = new Map();
  const stated = new Map();

  for (const line of document.querySelectorAll("[data-predicate]")) {
    const link = line.querySelector("a");
    const [from, to] = [line.closest(".record"), link && byId(link.getAttribute("href").slice(1))];
    if (!to || from === to) continue;
    for (const [one, other] of [[from, to], [to, from]]) {
      if (!neighbours.has(one)) neighbours.set(one, new Set());
      neighbours.get(one).add(other);
    }
    if (!stated.has(from)) stated.set(from, []);
    stated.get(from).push({ to, predicate: line.dataset.predicate });
  }

  // The best-connected record of each group.
  function centres() {
    const seen = new Set();
    const byDegree = [...neighbours.keys()].sort((a, b) => neighbours.get(b).size - neighbours.get(a).size);
    return byDegree.filter((centre) => {
      if (seen.has(centre)) return false;
      const group = new Set([centre]);
      for (const record of group) for (const other of neighbours.get(record)) group.add(other);
      for (const record of group) seen.add(record);
      return true;
    });
  }

  function treeAround(centre) {
    const nodes = new Map([[centre, { depth: 0, children: [] }]]);
    for (const [record, node] of nodes) {
      for (const other of node.depth < DEEPEST ? neighbours.get(record) : []) {
        if (nodes.size >= MOST_NODES || node.children.length >= MOST_NEIGHBOURS) break;
        if (nodes.has(other)) continue;
        nodes.set(other, { depth: node.depth + 1, children: [] });
        node.children.push(nodes.get(other));
      }
    }
    let rows = 0;
    (function place(node) {
      node.children.forEach(place);
      node.x = MARGIN + node.depth * COLUMN;
      node.y = node.children.length ? (node.children[0].y + node.children.at(-1).y) / 2 : MARGIN + ROW * rows++;
    })(nodes.get(centre));
    return nodes;
  }

  function add(parent, name, attributes, text) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    if (text) element.textContent = text;
    return parent.appendChild(element);
  }

  // `nth` counts the earlier edges between the same two records, which this one must not cover.
  function drawEdge(svg, from, to, predicate, nth) {
    const shift = HEIGHT / 2 + Math.ceil(nth / 2) * (nth % 2 ? 16 : -16);
    const [x1, x2] = [from.x + (from.x <= to.x ? WIDTH : 0), to.x + (from.x < to.x ? 0 : WIDTH)];
    // Edges fan out along the side of the left record, so that their arrows can be told apart.
    const fan = (own, other) => (own.x < other.x && !nth ? (HEIGHT / 2 - 5) * Math.tanh((other.y - own.y) / 130) : 0);
    const [y1, y2] = [from.y + shift + fan(from, to), to.y + shift + fan(to, from)];
    const bend = x1 === x2 ? x1 + 50 : Math.min(x1, x2) + (COLUMN - WIDTH) / 4;
    const back = x2 + (bend > x2 ? 7 : -7);
    const edge = add(svg, "g", { class: predicate === "contradicts" ? "edge missing" : "edge" });
    add(edge, "path", { d: `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${back} ${y2}` });
    add(edge, "polygon", { points: `${x2},${y2} ${back},${y2 - 4} ${back},${y2 + 4}` });
    // The label stands by the right record, on the side that the curve leaves free.
    const [leftY, rightY] = from.x < to.x ? [y1, y2] : [y2, y1];
    const y = x1 === x2 ? (y1 + y2) / 2 : rightY + (rightY > leftY ? 14 : -6);
    add(edge, "text", { x: x1 === x2 ? x1 + 40 : Math.max(x1, x2) - 40, y }, predicate.replace("-", " "));
  }

  function drawNode(svg, record, { x, y }) {
    const { state } = record.dataset;
    const link = add(svg, "a", { href: `#${record.id}`, class: `node ${state}` });
    add(link, "title", {}, `${titleOf(record)} (${state})`);
    add(link, "rect", { x, y, width: WIDTH, height: HEIGHT, rx: 7 });
    const label = add(link, "foreignObject", { x, y, width: WIDTH, height: HEIGHT });
    const box = label.appendChild(document.createElement("div"));
    box.appendChild(document.createElement("span")).textContent = titleOf(record);
  }

  function drawRest(svg, record, { x, y }, count, activate) {
    const label = `${count} more related to ${titleOf(record)}`;
    const button = add(svg, "g", { class: "rest", role: "button", tabindex: 0, "aria-label": label });
    add(button, "rect", { x: x + WIDTH - 26, y: y - 10, width: 36, height: 18, rx: 9 });
    add(button, "text", { x: x + WIDTH - 8, y: y + 3 }, `+${count}`);
    button.addEventListener("click", activate);
    button.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      activate();
    });
  }

  function draw(frame, centre) {
    const nodes = treeAround(centre);
    const furthest = (key) => Math.max(...[...nodes.values()].map((node) => node[key]));
    frame.replaceChildren();
    const svg = add(frame, "svg", { role: "group", "aria-label": `Around ${titleOf(centre)}` });
    const between = new Map();
    let right = furthest("x") + WIDTH + MARGIN;
    for (const [record, node] of nodes) {
      for (const { to, predicate } of stated.get(record) ?? []) {
        if (!nodes.has(to)) continue;
        const pair = [record.id, to.id].sort().join(" ");
        between.set(pair, (between.get(pair) ?? -1) + 1);
        drawEdge(svg, node, nodes.get(to), predicate, between.get(pair));
        if (nodes.get(to).x === node.x) right = Math.max(right, node.x + COLUMN);
      }
    }
    for (const [record, node] of nodes) {
      drawNode(svg, record, node);
      const left = [...neighbours.get(record)].filter((other) => !nodes.has(other));
      if (!left.length) continue;
      drawRest(svg, record, node, left.length, () => {
        // Those that were left out come first, so that each press shows others.
        neighbours.set(record, new Set([...left, ...neighbours.get(record)]));
        draw(frame, record);
        frame.querySelector("a").focus();
      });
    }
    svg.setAttribute("width", right);
    svg.setAttribute("viewBox", `0 0 ${right} ${furthest("y") + HEIGHT + MARGIN}`);
  }

  const graph = byId("graph");
  const newFrame = () => graph.appendChild(document.createElement("div"));
  const waiting = centres();

  function drawMore() {
    for (const centre of waiting.splice(0, GROUPS_AT_ONCE)) draw(newFrame(), centre);
    byId("more-groups").hidden = !waiting.length;
  }

  byId("more-groups").addEventListener("click", () => {
    const drawn = graph.children.length;
    drawMore();
    graph.children[drawn].querySelector("a").focus();
  });
  drawMore();
  if (!neighbours.size) graph.textContent = "The relations name only records that do not exist.";

  // A record gets its button when it is first opened. That event does not bubble.
  function offerGraph({ target: record }) {
    if (!neighbours.has(record) || record.querySelector("button")) return;
    const button = record.querySelector(".body").appendChild(document.createElement("button"));
    button.textContent = "Show in the graph";
    button.addEventListener("click", () => {
      const link = () => graph.querySelector(`a[href="#${CSS.escape(record.id)}"]`);
      leave(button, "#relations");
      if (!link()) draw(graph.insertBefore(newFrame(), graph.firstChild), record);
      link().scrollIntoView({ block: "center" });
      link().focus();
    });
  }
  document.addEventListener("toggle", offerGraph, true);
}

addEventListener("DOMContentLoaded", () => byId("graph") && setUpGraph());
