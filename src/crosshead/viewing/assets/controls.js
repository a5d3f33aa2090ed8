// The controls of an attention panel. Each changes STATE and calls `changed`; `sync` shows the state.

const STAGES = [
  { label: "1. Scores", noun: "score", method: "scores" },
  { label: "2. Masked", noun: "masked score", method: "masked" },
  { label: "3. Weights", noun: "weight", method: "softmax" },
];
const WEIGHTS = 2;
const PICTURES = { heatmap: "Heat map", lines: "Lines" };
const ZOOM = 1.5;

const group = (label, ...children) => html("div", { class: "group", role: "group", "aria-label": label }, children);

function headMenus(kind, choice, changed) {
  const layers = html("select", { id: "layer" },
    ATTENTIONS[kind].map(({ layer }) => html("option", { value: layer }, layer)),
    kind === "cross" && RUN.later && html("option", { value: LATER }, "later half"));
  const heads = html("select", { id: "head" });
  function sync() {
    const layer = layerOf(kind, choice);
    replace(heads, layer.heads.map((one) => html("option", { value: one }, layer.off.includes(one) ? `${one} (off)` : one)), html("option", { value: MEAN }, "mean"));
    layers.value = layer.layer;
    heads.value = choice.head;
  }
  layers.onchange = heads.onchange = () => {
    choice.layer = layers.value === LATER ? LATER : Number(layers.value);
    choice.head = layerOf(kind, choice).heads.includes(Number(heads.value)) ? Number(heads.value) : MEAN;
    sync();
    changed();
  };
  sync();
  return { nodes: [html("label", {}, "Layer ", layers), html("label", {}, "Head ", heads)], sync };
}

function checkbox(id, label, setting, changed) {
  const box = html("input", { id, type: "checkbox", onchange: () => { STATE[setting] = box.checked; changed(); } });
  box.checked = STATE[setting];
  return html("label", {}, box, ` ${label}`);
}

// Why only the weights can be shown, if that is so.
function whyNoScores(layer, head) {
  if (head === MEAN || layer.layer === LATER) return "A mean has no scores. Choose one layer and one head for stages 1 and 2.";
  if (layer.scale === null) return "This layer has an attention of its own making, so only its weights are known.";
  if (STATE.picture === "lines") return "Lines show weights. Choose the heat map for stages 1 and 2.";
  return STATE.words ? "Scores belong to single tokens. Untick “Whole words” for stages 1 and 2." : null;
}

// `zoomed` is given a function from the picture's present and fitted cell to its next.
function attentionControls(kind, changed, zoomed, sinkChanged) {
  const choice = choiceFor(kind);
  const menus = headMenus(kind, choice, changed);
  const setter = (setting, value) => () => { STATE[setting] = value; changed(); };
  const stages = STAGES.map(({ label }, at) => button({ id: `stage-${at}`, "aria-describedby": "why-disabled", onclick: setter("stage", at) }, label));
  const pictures = Object.entries(PICTURES).map(([name, label]) => button({ id: `show-${name}`, onclick: setter("picture", name) }, label));
  const zooms = group("Zoom",
    button({ id: "zoom-out", "aria-label": "Zoom out", onclick: () => zoomed((cell, fitted) => (cell / ZOOM <= Math.min(fitted, 8) ? Math.min(fitted, cell) : Math.floor(cell / ZOOM))) }, "−"),
    button({ id: "zoom-in", "aria-label": "Zoom in", onclick: () => zoomed((cell) => Math.min(Math.ceil(cell * ZOOM), LARGEST_CELL)) }, "+"),
    button({ id: "zoom-fit", onclick: () => zoomed(() => "fit") }, "Fit"));
  const why = html("p", { id: "why-disabled", class: "faint" });

  // Gives the stage to show.
  function sync() {
    const reason = whyNoScores(layerOf(kind, choice), choice.head);
    menus.sync();
    stages.forEach((one, at) => (one.disabled = reason !== null && at !== WEIGHTS));
    press(stages, reason ? WEIGHTS : STATE.stage);
    press(pictures, Object.keys(PICTURES).indexOf(STATE.picture));
    zooms.hidden = STATE.picture !== "heatmap";
    why.textContent = reason ?? "";
    return reason ? WEIGHTS : STATE.stage;
  }
  const node = html("div", { id: "controls" },
    html("div", { class: "controls" }, menus.nodes, checkbox("words", "Whole words", "words", changed),
      hasSink(kind) && checkbox("sink", "Hide the first token", "hidesSink", sinkChanged),
      group("Picture", pictures), zooms, group("Stage", stages)),
    why);
  return { node, sync };
}
