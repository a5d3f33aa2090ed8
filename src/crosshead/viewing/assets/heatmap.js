// One head as a grid: a row for each query and a column for each key. The labels stay as it scrolls.

const LEGIBLE = 14; // pixels: the smallest cell that has a label each
const NUMBERED = 30; // and a number
const MOST_NUMBERS = 3000;
const LARGEST_CELL = 44;

const rowText = ({ label, predicts }, most = 16) => (predicts === undefined ? shortened(label, most + 8) : `${shortened(label, most)} → ${shortened(predicts, most)}`);

function rowHeading(rows) {
  return rows.some((one) => one.predicts !== undefined) ? "reads → predicts" : "queries";
}

// `pointer` gives the handlers for an element, from a function that finds the row and column of an event.
function drawHeatmap({ kind, grid, scale, greyed, pointer, step }) {
  const { rows, columns, values } = grid;
  const room = byId("shown").clientWidth - 18; // less a scroll bar
  const left = Math.min(Math.max(labelWidth(rows.map((one) => rowText(one))), labelWidth([rowHeading(rows)])), Math.round(room * 0.46));
  const top = Math.min(labelWidth(columns.map((one) => shortened(one.label, 24))), 120);
  const tallest = Math.max(innerHeight * 0.7, 320);
  const fitted = clamp(Math.floor(Math.min((room - left) / columns.length, (tallest - top - 18) / rows.length) * 4) / 4, 0.25, LARGEST_CELL);
  const cell = STATE.cell[kind] === "fit" ? fitted : STATE.cell[kind] ?? Math.max(Math.floor(fitted), 18);
  const [width, height] = [columns.length * cell, rows.length * cell];
  const colourAt = (row, column) => (greyed && !grid.visible(row, column) ? null : scale.of(values[row * columns.length + column]));
  const canvas = paint(html("canvas", { class: "hatched", style: `width:${width}px;height:${height}px` }), rows.length, columns.length, colourAt);

  // With no room for all, every so many have a label, and so does the current one.
  const every = Math.ceil(LEGIBLE / cell);
  const thickness = Math.max(cell, LEGIBLE);
  const label = (entry, at, side, size, ...words) => html("div", {
    class: at % every ? "skipped" : null, "data-role": entry.role, title: entry.label,
    style: `${side}:${Math.max(0, (at + 0.5) * cell - thickness / 2)}px;${size}:${thickness}px`,
  }, words);
  const rowLabels = rows.map((one, at) => label(one, at, "top", "height",
    html("bdi", { class: one.predicts === undefined ? null : "read" }, shortened(one.label, one.predicts === undefined ? 24 : 16)),
    one.predicts !== undefined && [html("span", { class: "arrow" }, " → "), html("bdi", {}, shortened(one.predicts))]));
  const columnLabels = columns.map((one, at) => label(one, at, "left", "width", html("bdi", {}, shortened(one.label, 24))));

  const numbers = range(cell >= NUMBERED && values.length <= MOST_NUMBERS ? values.length : 0).map((at) => {
    const [row, column] = [Math.floor(at / columns.length), at % columns.length];
    const colour = colourAt(row, column);
    const isWeight = values === grid.weights;
    const words = isWeight ? (values[at] < 0.005 ? "" : values[at].toFixed(2).replace(/^0/, "")) : written(values[at], Math.abs(values[at]) < 10 ? 1 : 0);
    return words && svg("text", { class: "number", x: (column + 0.5) * cell, y: (row + 0.5) * cell, style: colour && `fill:${inkOn(colour)}` }, words);
  });
  const band = svg("rect", { class: "band", width, height: cell });
  const cursor = svg("rect", { class: "cursor", width: cell, height: cell });

  const placeOf = (event) => {
    const box = canvas.getBoundingClientRect();
    return [(event.clientY - box.top) / cell, (event.clientX - box.left) / cell].map(Math.floor);
  };
  const indexIn = (labels, event, otherwise) => (labels.includes(event.target.closest("div")) ? labels.indexOf(event.target.closest("div")) : otherwise);
  const node = html("div", {
    id: "heatmap", class: "scroller", tabindex: 0, role: "application", style: `max-height:${tallest}px`,
    "aria-label": "Heat map. The arrow keys move between cells.", onkeydown: arrows(step),
  }, html("div", { class: "heatmap", style: `grid-template:${top}px ${height}px/${left}px ${width}px`, "aria-hidden": true },
    html("div", { class: "corner" }, html("span", {}, "keys →"), html("span", {}, `${rowHeading(rows)} ↓`)),
    html("div", { class: "columns", ...pointer((event) => [null, indexIn(columnLabels, event, placeOf(event)[1])]) }, columnLabels),
    html("div", { class: "rows", ...pointer((event) => [indexIn(rowLabels, event, placeOf(event)[0]), null]) }, rowLabels),
    html("div", { class: "cells", ...pointer(placeOf) }, canvas, svg("svg", { width, height }, numbers, band, cursor))));

  function mark(row, column) {
    fill(band, { y: row * cell }, []);
    fill(cursor, { x: column * cell, y: row * cell }, []);
    for (const one of node.querySelectorAll(".current")) one.classList.remove("current");
    for (const [labels, at] of every > 1 ? [[rowLabels, row], [columnLabels, column]] : []) { // or they would overlap it
      labels.forEach((one, own) => one.classList.toggle("skipped", own % every > 0 || Math.abs(own - at) < every));
    }
    for (const one of [rowLabels[row], columnLabels[column]]) one.classList.add("current");
  }
  function scrollTo(row, column) {
    const within = (now, place, size) => (place < now || place + cell > now + size ? place - size / 2 : now);
    node.scrollTop = within(node.scrollTop, row * cell, node.clientHeight - top);
    node.scrollLeft = within(node.scrollLeft, column * cell, node.clientWidth - left);
  }
  return { node, mark, scrollTo, cell, fitted };
}
