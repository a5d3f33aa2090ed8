// One head as lines from each query to the keys that it attends to.

const LINE_LEVELS = 12; // lines of one strength share a path, so that thousands stay quick
const FAINTEST = 0.02;

function drawLines({ layer, weights, point, step }) {
  const { queries, keys } = DATA.tokens[layer.kind];
  const count = Math.max(layer.queries, layer.keys);
  const pitch = clamp(Math.floor(fitted() / count), 17, 32);
  const left = labelWidth(queries);
  const right = left + 130;
  const width = right + labelWidth(keys) + 42;
  const y = (row) => 24 + (row + 0.5) * pitch;

  function paths(rows, strength) {
    const levels = range(LINE_LEVELS).map(() => []);
    for (const query of rows) {
      for (let key = 0; key < layer.keys; key++) {
        const weight = weights[query * layer.keys + key];
        if (weight < FAINTEST) continue;
        levels[Math.min(Math.floor(weight * LINE_LEVELS), LINE_LEVELS - 1)].push(`M${left} ${y(query)}L${right} ${y(key)}`);
      }
    }
    return levels.map((segments, level) => {
      const weight = (level + 0.5) / LINE_LEVELS;
      return svg("path", { d: segments.join(""), "stroke-opacity": strength * Math.sqrt(weight), "stroke-width": 0.8 + 3 * weight });
    });
  }
  const label = (x, anchor, row, words) => svg("text", { x, y: y(row), "text-anchor": anchor, "dominant-baseline": "central" }, words);
  const queryLabels = queries.map((token, row) => label(left - 6, "end", row, shortened(token)));
  const keyLabels = keys.map((token, row) => label(right + 6, "start", row, shortened(token)));
  const chosen = svg("g", { class: "chosen" });
  const headings = [[left - 6, "end", "query"], [right + 6, "start", "key"]].map(([x, anchor, words]) =>
    svg("text", { class: "faint", x, y: 10, "text-anchor": anchor }, words));

  const picture = svg("svg", {
    class: "lines", width, height: y(count), "aria-hidden": true,
    onpointermove: (event) => {
      const box = picture.getBoundingClientRect();
      const row = Math.floor((event.clientY - box.top - 24) / pitch);
      if (event.clientX - box.left < (left + right) / 2) point(row, null);
      else point(null, row);
    },
  }, headings, paths(range(layer.queries), 0.6), chosen, queryLabels, keyLabels);

  let current = 0;
  function mark(query) {
    queryLabels[current]?.classList.remove("current");
    queryLabels[(current = query)]?.classList.add("current");
    const figures = range(layer.keys).map((key) => {
      const weight = weights[query * layer.keys + key];
      return weight >= FAINTEST && fill(label(width - 2, "end", key, weight.toFixed(2)), { class: "current" }, []);
    });
    chosen.replaceChildren();
    fill(chosen, {}, [paths([query], 1), figures]);
  }
  const keyed = arrows((down, across) => {
    step(down, across);
    queryLabels[current]?.scrollIntoView({ block: "nearest" });
  });
  const attributes = { id: "lines", class: "scroller", tabindex: 0, role: "application", "aria-label": "Lines. Up and down choose a query.", onkeydown: keyed };
  return { node: html("div", attributes, picture), mark };
}
