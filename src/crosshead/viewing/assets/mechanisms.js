// What today's models add to the paper's layer: rotary positions, shared keys, local windows and the gate.

function mechanismPart(side, name, stack) {
  const { heads, keyValueHeads, windows, feedForward } = stack;
  const { queries, width } = (ATTENTIONS[side] ?? ATTENTIONS.cross)[0];
  const local = windows.filter(Boolean);
  const parts = {
    rotary: () => ({
      title: "Rotary positions",
      says: `The numbers of each query and key are taken in pairs, and each pair is turned like a clock's hand, by an angle in proportion to the token's position. A score then depends on how far apart two tokens are, and not on where they stand. Values are not turned.${stack.queryKeyNorm ? " This model normalises each query and key first." : ""}`,
      facts: { "Pairs in a head, each at its own speed": shape(width / 2), "Queries, in and out": shape(heads, queries, width) },
    }),
    groups: () => ({
      title: "Grouped keys",
      says: `Each of the ${heads} heads has its own queries, but every ${heads / keyValueHeads} share one head of keys and values. So they ask different questions of the same keys, and the cache is 1/${heads / keyValueHeads} of the size.`,
      facts: { Queries: shape(heads, queries, width), "Keys and values": shape(keyValueHeads, queries, width) },
      panel: () => groupsPanel(side, stack),
    }),
    window: () => ({
      title: "Local windows",
      says: `In ${local.length} of the ${counted(windows.length, "layer")}, a token sees only those fewer than ${local[0]} places away, so the work grows with the length and not with its square. Information still travels further, a window for each layer.${queries <= local[0] ? " This text is shorter than the window, so here it hides nothing." : ""}`,
      facts: { "Farthest token seen": `${local[0] - 1} away`, "Layers that see everything": shape(windows.length - local.length) },
      panel: () => windowsPanel(side, stack),
    }),
    gate: () => ({
      title: "Gate",
      says: `Each token is widened twice, by two linear layers. One result goes through ${feedForward.activation}, and the two are multiplied, number by number. So one decides how much of the other gets through.`,
      facts: { In: shape(queries, stack.width), "Each of the two, and their product": shape(queries, feedForward.width) },
    }),
  };
  return name in parts ? parts[name]() : null;
}

// A button that opens a head's picture. One that the view leaves out has none.
function headButton(side, label, wanted) {
  const { layer, head } = { ...choiceFor(side), ...wanted };
  const isKept = ATTENTIONS[side].some((one) => one.layer === layer && (head === MEAN || one.heads.includes(head)));
  const open = (event) => {
    Object.assign(choiceFor(side), wanted);
    choose(`${side}.self`, event);
  };
  return isKept ? button({ onclick: open }, label) : html("span", { class: "later" }, label);
}

function groupsPanel(side, { heads, keyValueHeads }) {
  const size = heads / keyValueHeads;
  const sets = range(keyValueHeads).map((shared) => html("div", { class: "sharing" },
    html("div", { class: "chips" }, range(size).map((at) => headButton(side, `query head ${shared * size + at}`, { head: shared * size + at }))),
    html("div", { class: "shared" }, `key and value head ${shared}`)));
  return [heading("Which heads share their keys.", "Choose one to see its attention."), html("div", { id: "groups", class: "controls" }, sets)];
}

function windowsPanel(side, { windows }) {
  const layers = windows.map((size, layer) => headButton(side, [`layer ${layer}`, html("small", {}, size ? `window ${side === "encoder" ? `±${size - 1}` : size}` : "sees all")], { layer }));
  return [heading("Each layer's reach.", "Choose one to see its attention."), html("div", { id: "windows", class: "chips" }, layers)];
}
