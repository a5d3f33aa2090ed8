// The panel for one kind of attention: a head as a heat map and as lines, above all the heads.

const STAGES = [
  { label: "1. Scores", noun: "score", method: "scores" },
  { label: "2. Masked", noun: "masked score", method: "masked" },
  { label: "3. Weights", noun: "weight", method: "softmax" },
];
const LOOKING = { stage: 2, zoomed: false };

// The menus that set a choice of layer and head. `sync` shows one that was made elsewhere.
function headMenus(choice, changed) {
  const { kind } = choice.layer;
  const layers = html("select", { id: "layer" }, ATTENTIONS[kind].map((one, at) => html("option", { value: at }, one.layer)));
  const heads = html("select", { id: "head" });
  function sync() {
    const { layer, head } = choice;
    heads.replaceChildren(
      ...layer.heads.map((one) => html("option", { value: one }, layer.off.includes(one) ? `${one} (off)` : one)),
      html("option", { value: MEAN }, "mean"));
    layers.value = ATTENTIONS[kind].indexOf(layer);
    heads.value = head;
  }
  layers.onchange = heads.onchange = () => {
    choice.layer = ATTENTIONS[kind][layers.value];
    choice.head = choice.layer.heads.includes(Number(heads.value)) ? Number(heads.value) : MEAN;
    sync();
    changed();
  };
  sync();
  return { nodes: [html("label", {}, "Layer ", layers), html("label", {}, "Head ", heads)], sync };
}

function attentionPanel(kind) {
  const choice = CHOICES[kind];
  const { queries, keys } = DATA.tokens[kind];
  const at = { query: Math.floor(queries.length / 2), key: null };
  const readout = html("p", { id: "readout", class: "readout", "aria-live": "polite" });
  const pictures = html("div", { class: "pictures" });
  const menus = headMenus(choice, draw);
  const stages = STAGES.map(({ label }, stage) =>
    html("button", { type: "button", onclick: () => { LOOKING.stage = stage; draw(); } }, label));
  const zoom = html("input", { id: "zoom", type: "checkbox", onchange: () => { LOOKING.zoomed = zoom.checked; draw(); } });
  zoom.checked = LOOKING.zoomed;
  const overview = drawOverview(kind, (layer, head, clicked) => {
    Object.assign(choice, { layer, head });
    menus.sync();
    draw();
    const { top, bottom } = pictures.getBoundingClientRect();
    if (clicked && top + bottom < 0) controls.scrollIntoView(); // most of it was out of sight
  });

  function draw() {
    const { layer, head } = choice;
    // Only a single head of an ordinary attention has scores.
    const hasScores = head !== MEAN && layer.scale !== null;
    const stage = hasScores ? LOOKING.stage : 2;
    const weights = layer.softmax(head);
    const values = stage === 2 ? weights : layer[STAGES[stage].method](head);
    stages.forEach((button, own) => (button.disabled = !hasScores && own !== 2));
    press(stages, stage);

    function strongest(query) {
      const row = weights.subarray(query * layer.keys, (query + 1) * layer.keys);
      return row.indexOf(Math.max(...row));
    }
    function point(query, key) {
      at.query = clamp(query ?? at.query, 0, layer.queries - 1);
      at.key = clamp(key ?? strongest(at.query), 0, layer.keys - 1);
      heatmap.mark(at.query, at.key);
      lines.mark(at.query);
      const value = written(values[at.query * layer.keys + at.key], 4);
      const remark = layer.visible(at.query, at.key) ? "" : stage ? " (hidden by the mask)" : " (the mask will hide it)";
      readout.replaceChildren(
        `Query ${at.query} `, quoted(queries[at.query]), ` → key ${at.key} `, quoted(keys[at.key]),
        `: ${STAGES[stage].noun} `, html("strong", {}, value), remark,
        layer.off.includes(head) ? ". This head is switched off, so what it gathers goes unused." : "");
    }
    const step = (down, across) => point(at.query + down, at.key + across);
    const scale = stage === 2 ? weightScale() : signedScale(values);
    const heatmap = drawHeatmap({ layer, values, scale, greyed: stage > 0, zoomed: LOOKING.zoomed, point, step });
    const lines = drawLines({ layer, weights, point, step: (down, across) => (across ? step(0, across) : point(at.query + down, null)) });
    pictures.replaceChildren(heatmap.node, lines.node);
    overview.mark(layer, head);
    point(at.query, at.key);
  }
  draw();
  const controls = html("div", { class: "controls" }, menus.nodes,
    html("div", { class: "group", role: "group", "aria-label": "Stage" }, stages),
    fittedCell(choice.layer) < LEGIBLE && html("label", {}, zoom, " Enlarge, with tokens"));
  return [controls, readout, pictures, html("h3", {}, "All heads"), overview.node];
}
