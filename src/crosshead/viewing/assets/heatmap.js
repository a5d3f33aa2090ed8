// One head as a grid: a row for each query and a column for each key.

const BESIDE = 470; // pixels that labels and the lines take, beside the grid
const LEGIBLE = 13; // the smallest cell that can have a label
const NUMBERED = 30; // and a number

const fitted = () => clamp(document.getElementById("shown").clientWidth - BESIDE, 320, 520);
const fittedCell = (layer) => clamp(Math.floor(fitted() / Math.max(layer.queries, layer.keys)), 1, 42);

// `point(query, key)` is told where the pointer goes. The result's `mark` shows a cell as the current one.
function drawHeatmap({ layer, values, scale, greyed, zoomed, point, step }) {
  const { queries, keys } = DATA.tokens[layer.kind];
  const cell = Math.max(fittedCell(layer), zoomed ? LEGIBLE : 1);
  const labelled = cell >= LEGIBLE;
  const [left, top] = labelled ? [labelWidth(queries) + 16, labelWidth(keys) + 16] : [48, 48];
  const [width, height] = [layer.keys * cell, layer.queries * cell];
  const hidden = (query, key) => greyed && !layer.visible(query, key);
  const colourAt = (query, key) => (hidden(query, key) ? null : scale.of(values[query * layer.keys + key]));
  const place = `left:${left}px;top:${top}px;width:${width}px;height:${height}px;outline:1px solid var(--rule)`;
  const canvas = paint(html("canvas", { class: "hatched", style: place }), layer.queries, layer.keys, colourAt);

  // With no room for tokens, every so many rows get their number.
  const every = labelled ? 1 : Math.ceil(3 / cell) * 10;
  const labels = (tokens, count, position) =>
    range(count).map((at) => at % every === 0 &&
      svg("text", { ...position(at * cell + cell / 2), "dominant-baseline": "central" }, labelled ? shortened(tokens[at] ?? `${at}`) : at));
  const rowLabels = labels(queries, layer.queries, (y) => ({ x: left - 6, y: top + y, "text-anchor": "end" }));
  const columnLabels = labels(keys, layer.keys, (x) => ({ transform: `translate(${left + x} ${top - 6}) rotate(-90)` }));
  const numbers = range(cell >= NUMBERED ? values.length : 0).map((at) => {
    const [query, key] = [Math.floor(at / layer.keys), at % layer.keys];
    const colour = colourAt(query, key);
    const words = scale.ticks[0] === "0" ? (values[at] < 0.005 ? "" : values[at].toFixed(2).replace(/^0/, "")) : written(values[at], Math.abs(values[at]) < 10 ? 1 : 0);
    const position = { x: left + (key + 0.5) * cell, y: top + (query + 0.5) * cell };
    return svg("text", { class: "number", ...position, style: colour && `fill:${inkOn(colour)}` }, words);
  });
  const cursor = svg("rect", { class: "cursor", width: cell, height: cell });
  const axes = [
    svg("text", { class: "faint", x: left + width / 2, y: 10, "text-anchor": "middle" }, "keys"),
    svg("text", { class: "faint", transform: `translate(10 ${top + height / 2}) rotate(-90)`, "text-anchor": "middle" }, "queries"),
  ];
  const overlay = svg("svg", { width: left + width + 2, height: top + height + 2, "aria-hidden": true }, axes, rowLabels, columnLabels, numbers, cursor);

  const node = html("div", {
    class: "heatmap",
    style: `width:${left + width + 2}px;height:${top + height + 2}px`,
    onpointermove: (event) => {
      const box = canvas.getBoundingClientRect();
      const [query, key] = [(event.clientY - box.top) / cell, (event.clientX - box.left) / cell].map(Math.floor);
      if (query >= 0 && key >= 0) point(query, key);
    },
  }, canvas, overlay);
  const keyed = arrows((down, across) => {
    step(down, across);
    cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  const scroller = html("div", { id: "heatmap", class: "scroller", tabindex: 0, role: "application", "aria-label": "Heat map. The arrow keys move between cells.", onkeydown: keyed }, node);

  function mark(query, key) {
    fill(cursor, { x: left + key * cell, y: top + query * cell }, []);
    for (const label of overlay.querySelectorAll(".current")) label.classList.remove("current");
    for (const label of labelled ? [rowLabels[query], columnLabels[key]] : []) label.classList.add("current");
  }
  return { node: html("div", { style: "max-width:100%" }, scroller, legend(scale, greyed && layer.mask !== null)), mark };
}
