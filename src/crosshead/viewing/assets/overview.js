// Every head of one kind at a glance: a row for each layer.

const THUMBNAIL = 64; // pixels, at most

function paintThumbnail(canvas, layer, head) {
  const weights = layer.softmax(head);
  const merged = Math.ceil(Math.max(layer.queries, layer.keys) / THUMBNAIL);
  const scale = weightScale();
  // Where cells must share a pixel it shows the largest, or a thin diagonal would fade away.
  paint(canvas, Math.ceil(layer.queries / merged), Math.ceil(layer.keys / merged), (row, column) => {
    let top = -1;
    for (let query = row * merged; query < Math.min((row + 1) * merged, layer.queries); query++) {
      for (let key = column * merged; key < Math.min((column + 1) * merged, layer.keys); key++) {
        if (layer.visible(query, key)) top = Math.max(top, weights[query * layer.keys + key]);
      }
    }
    return top < 0 ? null : scale.of(top);
  });
}

function drawOverview(kind, choose) {
  const layers = ATTENTIONS[kind];
  const columns = Math.max(...layers.map((layer) => layer.heads.length));
  const side = columns > 12 ? 50 : THUMBNAIL;
  const cells = layers.flatMap((layer) =>
    layer.heads.map((head, column) => {
      const canvas = html("canvas", { style: `width:${side}px;height:${side}px` });
      const off = layer.off.includes(head);
      const name = `Layer ${layer.layer}, head ${head}${off ? ", switched off" : ""}`;
      const place = `grid-area:${layers.indexOf(layer) + 2}/${column + 2}`;
      const attributes = { type: "button", class: off ? "off" : null, title: name, "aria-label": name, style: place, onclick: (event) => choose(layer, head, event.detail > 0) };
      return { layer, head, canvas, button: html("button", attributes, canvas) };
    }));
  const buttons = cells.map((cell) => cell.button);
  const keyed = arrows((down, across) => {
    const cell = cells[buttons.indexOf(document.activeElement) + down * columns + across];
    if (cell) choose(cell.layer, cell.head);
  });
  const node = html("div", { id: "overview", class: "overview", role: "group", "aria-label": "All heads", "aria-busy": true, onkeydown: keyed },
    layers[0].heads.map((head, column) => html("span", { style: `grid-area:1/${column + 2}` }, `head ${head}`)),
    layers.map((layer, row) => html("span", { style: `grid-area:${row + 2}/1` }, `layer ${layer.layer}`)),
    buttons);

  // A few at a time, so that the page answers meanwhile.
  const waiting = [...cells];
  function paintSome() {
    for (const until = performance.now() + 30; node.isConnected && waiting.length && performance.now() < until; ) {
      const { canvas, layer, head } = waiting.shift();
      paintThumbnail(canvas, layer, head);
      canvas.className = "hatched";
    }
    if (node.isConnected && waiting.length) setTimeout(paintSome);
    else node.setAttribute("aria-busy", false);
  }
  setTimeout(paintSome);
  return { node, mark: (layer, head) => rove(buttons, cells.findIndex((cell) => cell.layer === layer && cell.head === head)) };
}
