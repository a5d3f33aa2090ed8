// Every head of one kind at a glance: a row for each layer.

const THUMBNAIL = 64; // pixels, at most

// Where cells must share a pixel it shows the largest, or a thin diagonal would fade away.
function thumbnailOf(layer, head) {
  const { queries, keys, kind } = layer;
  const weights = hidesSink(kind) ? withoutSink(layer.softmax(head), keys) : layer.softmax(head);
  const merged = Math.ceil(Math.max(queries, keys) / THUMBNAIL);
  const [rows, columns] = [queries, keys].map((count) => Math.ceil(count / merged));
  const largest = new Float32Array(rows * columns).fill(-1);
  const seen = layer.hides && layer.seen;
  for (let query = 0; query < queries; query++) {
    for (let key = 0, start = Math.floor(query / merged) * columns; key < keys; key++) {
      const at = start + Math.floor(key / merged);
      if (!seen || seen[query * keys + key]) largest[at] = Math.max(largest[at], weights[query * keys + key]);
    }
  }
  return { rows, columns, largest };
}

function drawOverview(kind, choose) {
  const layers = ATTENTIONS[kind];
  const { heads, group } = layers[0];
  const side = clamp(Math.floor((byId("shown").clientWidth - 70) / heads.length) - 6, 40, THUMBNAIL);
  const cells = layers.flatMap((layer, row) =>
    layer.heads.map((head, column) => {
      const canvas = html("canvas", { width: 1, height: 1, style: `width:${side}px;height:${side}px` });
      const off = layer.off.includes(head);
      const name = `Layer ${layer.layer}, head ${head}${off ? ", switched off" : ""}`;
      const attributes = { class: off ? "off" : null, title: name, "aria-label": name, style: `grid-area:${row + 3}/${column + 2}`, onclick: (event) => choose(layer, head, event) };
      return { layer, head, canvas, node: button(attributes, canvas) };
    }));
  const buttons = cells.map((cell) => cell.node);
  const keyed = arrows((down, across) => buttons[buttons.indexOf(document.activeElement) + down * heads.length + across]?.focus());
  const groups = [...new Set(heads.map((head) => Math.floor(head / group)))].map((shared) => {
    const own = heads.filter((head) => Math.floor(head / group) === shared);
    return html("span", { class: "shared", style: `grid-area:1/${heads.indexOf(own[0]) + 2}/2/span ${own.length}` }, `keys ${shared}`);
  });
  const node = html("div", { id: "overview", class: "overview", role: "group", "aria-label": "All heads. The arrow keys move, and Enter shows one.", "aria-busy": true, onkeydown: keyed },
    group > 1 && groups,
    heads.map((head, column) => html("span", { style: `grid-area:2/${column + 2}` }, `${side > 46 ? "head " : ""}${head}`)),
    layers.map((layer, row) => html("span", { class: "layer", style: `grid-area:${row + 3}/1` }, `layer ${layer.layer}`, layer.window && html("small", {}, "local"))),
    buttons);

  // A few at a time, so that the page answers meanwhile.
  const waiting = [...cells];
  const scale = weightScale();
  function paintSome() {
    for (const until = performance.now() + 25; node.isConnected && waiting.length && performance.now() < until; ) {
      const { canvas, layer, head } = waiting.shift();
      const { rows, columns, largest } = ((layer.thumbnails ??= {})[[head, hidesSink(kind)]] ??= thumbnailOf(layer, head));
      paint(canvas, rows, columns, (row, column) => (largest[row * columns + column] < 0 ? null : scale.of(largest[row * columns + column])));
      canvas.className = "hatched";
    }
    if (node.isConnected && waiting.length) setTimeout(paintSome);
    else node.setAttribute("aria-busy", false);
  }
  setTimeout(paintSome, 50);
  return { node, mark: (layer, head) => rove(buttons, cells.findIndex((cell) => cell.layer === layer && cell.head === head)) };
}
