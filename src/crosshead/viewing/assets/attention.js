// The panel for one kind of attention: one head as a picture and as shaded text, above all the heads.

const OPENING_ROW = 6; // at most, so that it is in sight at first

// In tokens, so that it outlasts a change to whole words. Until it is `held`, it follows the mouse.
function selectionOf(kind) {
  const { tokens } = RUN.axes[kind].queries;
  const output = kind !== "encoder" && RUN.written ? RUN.firstStep + Math.min(Math.floor((RUN.written.tokens.length - 1) / 2), OPENING_ROW) : null;
  const query = Math.min(rowOfInterest() ?? output ?? Math.min(Math.floor(tokens.length / 2), OPENING_ROW), tokens.length - 1);
  return (RUN.selections[kind] ??= { query, key: null, held: false });
}

function readoutOf(layer, head, stage, grid, row, column) {
  const [query, key] = [grid.rows[row], grid.columns[column]];
  const speaker = (one) => (one.role ? ` (${one.role})` : "");
  const value = grid.rowOf(grid.values, row)[column];
  const isShare = stage === WEIGHTS && hidesSink(layer.kind);
  const isLocal = layer.window !== null && Math.abs(query.rows[0] - key.rows[0]) >= layer.window && (layer.mask === "none" || key.rows[0] < query.rows[0]);
  const hidden = grid.visible(row, column) ? "" : isLocal ? " (outside the window)" : stage ? " (hidden by the mask)" : " (the mask will hide it)";
  return [
    `Query ${query.rows[0]} `, query.predicts === undefined ? quoted(query.label) : ["reads ", quoted(query.label), " and predicts ", quoted(query.predicts)], speaker(query),
    `; key ${key.rows[0]} `, quoted(key.label), speaker(key), `: ${isShare ? "share of the rest" : STAGES[stage].noun} `, html("strong", {}, written(value, 4)), hidden,
    layer.off.includes(head) ? ". This head is switched off, so what it gathers goes unused." : "",
  ];
}

function pictureNotes(layer, choice, grid) {
  const { kind, queries, keys } = layer;
  const sink = hasSink(kind) && range(queries - 1).reduce((sum, at) => sum + grid.exact[(at + 1) * keys], 0) / (queries - 1);
  return [
    layer.layer === LATER && choice.head === MEAN && html("p", { id: "method", class: "faint" },
      `Word alignments come from this map. A written word's source is ${DATA.alignment.method}.`),
    grid.rows.some((one) => one.predicts !== undefined) && remark("Each row reads one token and predicts the next, so it often looks at what the next one needs."),
    sink > 0.2 && html("p", { id: "sink-note", class: "faint" }, `The first token takes ${percent(sink)} of the attention here. Weights must sum to 1, so a head with nothing to fetch parks them on this “sink”.`,
      hidesSink(kind) && " It is hidden, and each row shows shares of the rest."),
    labelNotes([...grid.columns, ...grid.rows]),
  ];
}

function attentionPanel(kind) {
  const [choice, selection] = [choiceFor(kind), selectionOf(kind)];
  const readout = html("p", { id: "readout", "aria-live": "polite" });
  const release = button({ id: "release", title: "Or press Escape", onclick: () => { letGo(); picture.node.focus({ preventScroll: true }); } }, "Let go");
  const [key, frame, notes, overviewFrame] = range(4).map(() => html("div"));
  const text = scrolling({ id: "shaded", class: "shaded" }, "The keys as text");
  const figure = html("div", { id: "figure", onkeydown: (event) => event.key === "Escape" && letGo() }, html("div", { class: "readout" }, readout, release), key, frame);
  const zoomed = (next) => {
    STATE.cell[kind] = next(picture.cell, picture.fitted);
    changed();
  };
  const changed = () => {
    draw();
    reveal(controls.node, frame);
  };
  const controls = attentionControls(kind, changed, zoomed, () => { drawAllHeads(); changed(); });
  let picture, overview;

  function letGo() {
    selection.held = false;
    figure.classList.remove("held");
  }
  function drawAllHeads() {
    overview = drawOverview(kind, (layer, head, event) => {
      Object.assign(choice, { layer: layer.layer, head });
      draw();
      reveal(figure, frame);
      if (event.detail === 0) picture.node.focus({ preventScroll: true }); // by the keyboard
    });
    replace(overviewFrame, overview.node);
  }
  function draw() {
    const [layer, stage] = [layerOf(kind, choice), controls.sync()];
    const grid = gridOf(layer, choice.head, STAGES[stage].method);
    const { rows, columns } = grid;
    const [scale, shades] = [stage === WEIGHTS ? weightScale() : signedScale(grid.values), weightScale()];
    const indexOf = (entries, token) => entries.findIndex((one) => one.rows.includes(token));
    const at = {};

    // With no column it takes the row's strongest.
    function show(row, column) {
      at.row = clamp(row, 0, rows.length - 1);
      const weights = grid.rowOf(grid.weights, at.row);
      at.column = clamp(column ?? weights.indexOf(Math.max(...weights)), 0, columns.length - 1);
      picture.mark(at.row, at.column);
      figure.classList.toggle("held", selection.held);
      replace(readout, readoutOf(layer, choice.head, stage, grid, at.row, at.column));
      words.forEach((word, own) => {
        word.style.cssText = grid.visible(at.row, own) ? shaded(shades.of(weights[own])) : "";
        word.classList.toggle("current", own === at.column);
      });
    }
    function select(row, column, held) {
      selection.held = held;
      show(row ?? at.row, column);
      Object.assign(selection, { query: rows[at.row].rows[0], key: column === null ? null : columns[at.column].rows.at(-1) });
    }
    const pointer = (placeOf) => ({
      onpointermove: (event) => event.pointerType === "mouse" && !selection.held && select(...placeOf(event), false),
      onclick: (event) => select(...placeOf(event), true),
    });
    function step(down, across, toStrongest) {
      select(at.row + down, toStrongest ? null : at.column + across, true);
      picture.scrollTo(at.row, at.column);
    }
    const words = columns.map((one, own) => html("bdi", {
      class: one.piece ? "piece" : null, "data-role": one.role,
      onclick: () => { select(null, own, true); picture.scrollTo(at.row, own); },
    }, one.label));

    const scrolled = picture && [picture.node.scrollLeft, picture.node.scrollTop];
    picture = (STATE.picture === "lines" ? drawLines : drawHeatmap)({ kind, grid, scale, greyed: stage > 0, pointer, step });
    const noun = stage === WEIGHTS && hidesSink(kind) ? "share of the rest" : STAGES[stage].noun;
    replace(key, STATE.picture === "lines" ? html("div", { class: "legend" }, `A thicker line is a greater ${noun} in ${nameOf(kind, choice)}`)
      : legend(`${noun} in ${nameOf(kind, choice)}`, scale, stage > 0 && layer.hides));
    replace(frame, picture.node);
    replace(text, words);
    replace(notes, pictureNotes(layer, choice, grid));
    overview.mark(layer, choice.head);
    const column = indexOf(columns, selection.key);
    show(indexOf(rows, selection.query), column < 0 ? null : column);
    if (scrolled) picture.node.scrollTo(...scrolled);
    picture.scrollTo(at.row, at.column);
  }
  queueMicrotask(() => { // once it is in the page, and has a size
    drawAllHeads();
    draw();
  });
  return [controls.node, figure, notes, heading("What this query attends to,", "as shaded text"), text, heading("All heads"), overviewFrame];
}
