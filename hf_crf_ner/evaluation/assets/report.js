"use strict";
// Users' text reaches the page only as text nodes and attribute values.
const PAGE_SIZE = 50;
const byId = (id) => document.getElementById(id);
const { scores, analysis, tables, documents, labels, outcomes } = JSON.parse(byId("data").textContent);
const errorKinds = Object.keys(analysis.errors);
const percent = (fraction) => (100 * fraction).toFixed(2);
const count = (number) => number.toLocaleString("en");
const inWords = (kind) => kind.replace("_", " ");

function add(parent, tag, attributes = {}, text = "") {
  const node = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function drawTable(parent, header, rows, textColumns) {
  const table = add(parent, "table");
  [header, ...rows].forEach((cells, row) => {
    const line = add(table, "tr");
    cells.forEach((cell, column) => add(line, row ? "td" : "th", column < textColumns ? { class: "left" } : {}, cell));
  });
  return table;
}

function drawSummary() {
  const [low, high] = analysis.f1_interval.map(percent);
  const errors = errorKinds.map((kind) => `${count(analysis.errors[kind])} ${inWords(kind)}`).join(", ");
  add(byId("headline"), "strong", {}, `F1 ${percent(scores.f1)}`);
  byId("headline").append(` (95% interval ${low} to ${high}) on ${count(documents.length)} documents. Errors: ${errors}.`);
  for (const table of tables) byId("confusion").before(drawTable(add(byId("panels"), "section"), ...table).parentNode);
}

function drawConfusion({ labels, matrix, wrong_boundary, missed, spurious }) {
  const rows = labels.map((label, row) => [label, ...matrix[row], wrong_boundary[row], missed[row]]);
  rows.push(["(spurious)", ...spurious, "", ""]);
  const table = drawTable(byId("confusion"), ["", ...labels, "(wrong boundary)", "(missed)"], rows, 1);
  rows.forEach(([, ...counts], row) => {
    const total = counts.reduce((sum, value) => sum + Number(value), 0);
    counts.forEach((value, column) => {
      const cell = table.rows[row + 1].cells[column + 1];
      if (value) cell.style.background = `hsl(${row === column ? 140 : 0} 65% ${98 - 26 * Math.sqrt(value / total)}%)`;
      else cell.className = "zero";
    });
  });
}

function drawReliability({ expected_error, bins }) {
  const panel = byId("reliability");
  const plot = panel.querySelector("svg");
  const x = (value) => 50 + 230 * value;
  const y = (value) => 244 - 230 * value;
  panel.hidden = false;
  panel.querySelector("p").textContent = `Expected calibration error ${expected_error.toFixed(3)}. Area shows the count.`;
  for (const tick of [0, 0.2, 0.4, 0.6, 0.8, 1]) {
    add(plot, "line", { x1: x(0), x2: x(1), y1: y(tick), y2: y(tick) });
    add(plot, "text", { x: x(0) - 8, y: y(tick) + 4, "text-anchor": "end" }, tick);
    add(plot, "text", { x: x(tick), y: y(0) + 16, "text-anchor": "middle" }, tick);
  }
  add(plot, "line", { x1: x(0), x2: x(1), y1: y(0), y2: y(1), class: "ideal" });
  add(plot, "text", { x: x(0.5), y: y(0) + 32, "text-anchor": "middle" }, "mean score");
  add(plot, "text", { transform: `translate(12 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" }, "share correct");
  const most = Math.max(...bins.map((bin) => bin.count));
  for (const bin of bins) {
    const radius = Math.max(2.5, 12 * Math.sqrt(bin.count / most));
    const dot = add(plot, "circle", { cx: x(bin.confidence), cy: y(bin.accuracy), r: radius });
    add(dot, "title", {}, `${count(bin.count)} scored ${bin.low} to ${bin.high}: ${percent(bin.accuracy)}% correct`);
  }
}

// A piece is text, the index of an entity that opens, or a negative number that closes the innermost one.
function drawSide(parent, name, [pieces, types, kinds, confidences]) {
  add(parent, "span", { class: "side" }, name);
  let inside = add(parent, "p", { class: `text ${name}` });
  for (const piece of pieces) {
    if (typeof piece === "string") inside.append(piece);
    else if (piece < 0) inside = inside.parentNode;
    else {
      const [type, kind, score] = [types[piece], outcomes[kinds[piece]], confidences[piece]];
      inside = add(inside, "mark", { class: kind, "data-label": labels[type], style: `--type:${type}` });
      inside.title = score === null ? inWords(kind) : `${inWords(kind)}, score ${score}`;
      if (errorKinds.includes(kind)) inside.dataset.error = inWords(kind);
    }
  }
}

const searchable = documents.map(([id, [pieces]]) =>
  `${id}\n${pieces.filter((piece) => typeof piece === "string").join("")}`.toLowerCase(),
);
let shown = [];
let first = 0;

function applyFilters() {
  const [kind, type] = [byId("kind").value, byId("type").value];
  const query = byId("search").value.toLowerCase();
  const chosen = { error: errorKinds, all: outcomes }[kind] ?? [kind];
  const fits = ([, types, kinds]) =>
    types.some((number, at) => (!type || labels[number] === type) && chosen.includes(outcomes[kinds[at]]));
  const unfiltered = kind === "all" && !type;
  shown = documents.filter(
    ([, gold, predicted], index) =>
      searchable[index].includes(query) && (unfiltered || fits(gold) || fits(predicted)),
  );
  drawPage(0);
}

function drawPage(start) {
  first = start;
  const page = shown.slice(first, first + PAGE_SIZE);
  byId("documents").replaceChildren();
  for (const [id, gold, predicted] of page) {
    const article = add(byId("documents"), "article");
    add(article, "h3", {}, id);
    const pair = add(article, "div", { class: "pair" });
    drawSide(pair, "gold", gold);
    drawSide(pair, "predicted", predicted);
  }
  const range = `${count(first + 1)}–${count(first + page.length)} of ${count(shown.length)}`;
  byId("count").textContent = page.length ? range : "No document matches";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= shown.length;
}

function turnPage(step) {
  drawPage(first + step * PAGE_SIZE);
  byId("list").scrollIntoView();
}

drawSummary();
drawConfusion(analysis.confusion);
if (analysis.calibration) drawReliability(analysis.calibration);
for (const kind of errorKinds) add(byId("kind"), "option", { value: kind }, inWords(kind));
for (const label of labels) add(byId("type"), "option", { value: label }, label);
if (!Object.values(analysis.errors).some(Boolean)) byId("kind").value = "all";
byId("filters").addEventListener("input", applyFilters);
byId("previous").addEventListener("click", () => turnPage(-1));
byId("next").addEventListener("click", () => turnPage(1));
applyFilters();
