// One head as lines from each query to the keys that it attends to.

const LINE_LEVELS = 12; // lines of one strength share a path, so that thousands stay quick
const FAINTEST = 0.02;

function drawLines({ grid, pointer, step }) {
  const { rows, columns, weights } = grid;
  const count = Math.max(rows.length, columns.length);
  const pitch = clamp(Math.floor(480 / count), 20, 32);
  const room = byId("shown").clientWidth - 18;
  const most = room < 500 ? 8 : 16; // letters
  const [rowTexts, columnTexts] = [rows.map((one) => rowText(one, most)), columns.map((one) => shortened(one.label, most + 2))];
  const left = labelWidth([...rowTexts, rowHeading(rows)]);
  const beyond = labelWidth(columnTexts) + 36;
  const right = left + clamp(room - left - beyond, 60, 220);
  const y = (row) => 24 + (row + 0.5) * pitch;

  function paths(some, strength) {
    const levels = range(LINE_LEVELS).map(() => []);
    for (const row of some) {
      grid.rowOf(weights, row).forEach((weight, column) => {
        if (weight >= FAINTEST) levels[Math.min(Math.floor(weight * LINE_LEVELS), LINE_LEVELS - 1)].push(`M${left} ${y(row)}L${right} ${y(column)}`);
      });
    }
    return levels.map((segments, level) => {
      const weight = (level + 0.5) / LINE_LEVELS;
      return svg("path", { d: segments.join(""), "stroke-opacity": strength * Math.sqrt(weight), "stroke-width": 0.8 + 3 * weight });
    });
  }
  const label = (x, anchor, row, words) => svg("text", { x, y: y(row), "text-anchor": anchor, "dominant-baseline": "central" }, words);
  const rowLabels = rowTexts.map((words, row) => label(left - 6, "end", row, words));
  const columnLabels = columnTexts.map((words, row) => label(right + 6, "start", row, words));
  const chosen = svg("g", { class: "chosen" });
  const headings = [[left - 6, "end", rowHeading(rows)], [right + 6, "start", "keys"]].map(([x, anchor, words]) =>
    svg("text", { class: "faint", x, y: 12, "text-anchor": anchor }, words));
  const placeOf = (event) => {
    const box = picture.getBoundingClientRect();
    const at = Math.floor((event.clientY - box.top - 24) / pitch);
    return event.clientX - box.left < (left + right) / 2 ? [at, null] : [null, at];
  };
  const picture = svg("svg", { class: "lines", width: right + beyond, height: y(count), "aria-hidden": true, ...pointer(placeOf) },
    headings, paths(range(rows.length), 0.5), chosen, rowLabels, columnLabels);
  const keyed = arrows((down, across) => step(down, across, !across));
  const node = html("div", { id: "lines", class: "scroller", tabindex: 0, role: "application", "aria-label": "Lines. Up and down choose a query.", onkeydown: keyed }, picture);

  function mark(row, column) {
    for (const one of picture.querySelectorAll(".current")) one.classList.remove("current");
    for (const one of [rowLabels[row], columnLabels[column]]) one.classList.add("current");
    const figures = [...grid.rowOf(weights, row)].map((weight, at) => weight >= FAINTEST && label(right + beyond - 2, "end", at, weight.toFixed(2)));
    replace(chosen, paths([row], 1), figures);
  }
  function scrollTo(row) {
    if (y(row) < node.scrollTop || y(row) + pitch > node.scrollTop + node.clientHeight) node.scrollTop = y(row) - node.clientHeight / 2;
  }
  return { node, mark, scrollTo };
}
