// The model as the paper draws it, from the tokens at the bottom to the head at the top.

const BOX = 136; // wide
const COLUMN = 204;
const GAP = 13;

// Heights count upwards from 0, so every y is negative.
function drawDiagram(choose) {
  const [frames, wires, parts] = [svg("g"), svg("g"), svg("g")];
  const wire = (path, kind = "") => wires.append(svg("path", { d: path, class: `wire ${kind}`, "marker-end": `url(#tip${kind})` }));
  const note = (x, y, words, anchor = "middle") => wires.append(svg("text", { x, y, class: "faint", "text-anchor": anchor }, words));
  const marks = {};

  function drawStack(side, x) {
    const stack = DATA.stacks[side];
    let y = -22;
    function place(id, label, colour, height, width, centre = x) {
      const act = (event) => {
        if (event.type === "keydown" && event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        choose(id, event);
      };
      const { title } = describe(id);
      const name = `${id.includes(".") ? `${side}: ` : ""}${label}${label.endsWith(title) ? "" : ` (${title})`}`;
      const rect = svg("rect", { x: centre - width / 2, y, width, height, rx: height < 24 ? height / 2 : 6, fill: `var(--${colour})` });
      const attributes = { class: "part", role: "button", tabindex: 0, "aria-label": name, "data-part": id, onclick: act, onkeydown: act };
      parts.append(svg("g", attributes, rect, svg("text", { x: centre, y: y + height / 2 }, label)));
      return y + height / 2;
    }
    function box(id, label, colour, height, width = BOX, gap = GAP) {
      wire(`M${x} ${y}v${1 - gap}`);
      y -= gap + height;
      return place(id, label, colour, height, width);
    }
    // What queries and keys go through before they meet. Gives the gap to leave after it.
    function preparation(id, gap) {
      const local = stack.windows.find(Boolean);
      const steps = [
        stack.keyValueHeads < stack.heads && ["groups", `${stack.heads} Q, ${stack.keyValueHeads} KV heads`],
        stack.rotary && ["rotary", "Rotate Q and K"],
        local && ["window", side === "encoder" ? `Window of ±${local - 1}` : `Window of ${local}`],
      ].filter(Boolean);
      steps.forEach(([name, label], at) => box(`${id}.${name}`, label, "attention", 22, BOX - 12, at ? GAP : gap));
      return steps.length ? GAP : gap;
    }
    // Two projections side by side, and their product.
    function gate(id, gap) {
      const [reach, from] = [BOX / 4 + 2, y];
      y -= gap + 8 + 26;
      for (const side of [-reach, reach]) {
        wire(`M${x} ${from}v${-gap / 2}h${side}V${y + 27}`);
        wire(`M${x + side} ${y}v-19H${x + Math.sign(side) * 12}`);
      }
      place(id, stack.feedForward.activation.replace("_tanh", ""), "feed", 26, BOX / 2 - 4, x - reach);
      place(`${id}.gate`, "Gate", "feed", 26, BOX / 2 - 4, x + reach);
      y -= 30;
      place(`${id}.gate`, "×", "paper", 22, 22);
      return GAP;
    }
    const normLabel = stack.norm === "rms" ? "RMSNorm" : "LayerNorm";
    function sublayer(name, label, colour) {
      const id = `${side}.${name}`;
      const norm = (gap) => box(`${id}.norm`, normLabel, "norm", 20, 84, gap);
      const fork = y - 7;
      if (stack.residual === "pre") norm(20);
      let gap = stack.residual === "pre" ? GAP : 20;
      if (name === "self") gap = preparation(id, gap);
      if (name === "feed" && stack.feedForward.gated) gap = gate(id, gap);
      marks[name] = box(id, label, colour, 34, BOX, gap);
      if (!stack.residual) return;
      const sum = box(`${id}.add`, "+", "paper", 20, 20);
      const out = side === "encoder" ? -1 : 1;
      wire(`M${x} ${fork}h${out * (BOX / 2 + 11)}V${sum}H${x + out * 11}`);
      if (stack.residual === "post") norm(GAP);
    }

    note(x, -6, side === "decoder" && DATA.stacks.encoder ? "the output so far" : "the input's tokens");
    if (stack.embeddings) box(`${side}.embeddings`, "Embeddings", "table", 30);
    wires.append(svg("path", { d: `M${x} ${y}v-12`, class: "wire" }));
    const bottom = (y -= 12) + 2;
    if (ATTENTIONS[side]) sublayer("self", side === "encoder" ? "Self-attention" : TITLES.decoder, "attention");
    if (side === "decoder" && ATTENTIONS.cross) sublayer("cross", "Cross-attention", "attention");
    if (stack.feedForward) sublayer("feed", "Feed-forward", "feed");
    const top = y - 24;
    frames.append(svg("rect", { class: "frame", x: x - 90, y: top, width: 180, height: bottom - top, rx: 10 }));
    note(x - 82, top + 15, side === "encoder" ? "Encoder" : "Decoder", "start");
    note(x + 82, top + 15, counted(stack.layers ?? (ATTENTIONS[side] ?? ATTENTIONS.cross).length, "layer"), "end");
    wires.append(svg("path", { d: `M${x} ${y}V${top}`, class: "wire" }));
    y = top;
    if (stack.finalNorm) box(`${side}.final.norm`, normLabel, "norm", 20, 84);
    if (side === "encoder" && ATTENTIONS.cross) marks.memory = box("memory", "Memory", "table", 30);
    else if (RUN.prediction) box("head", `Head: ${describe("head").title.toLowerCase()}`, "head", 34);
    return y;
  }

  const sides = ["encoder", "decoder"].filter((side) => DATA.stacks[side]);
  const height = 6 - Math.min(...sides.map((side, at) => drawStack(side, 94 + at * COLUMN)));
  if (marks.memory) {
    const between = 94 + COLUMN / 2;
    wire(`M${94 + BOX / 2} ${marks.memory}H${between}V${marks.cross}H${94 + COLUMN - BOX / 2 - 1}`, "memory");
    note(between + 24, marks.cross - 22, "K, V");
    note(94 + COLUMN + 11, marks.cross + 29, "Q");
  }
  const tip = (kind, colour) =>
    svg("marker", { id: `tip${kind}`, viewBox: "0 0 6 6", refX: 5, refY: 3, markerWidth: 7, markerHeight: 7, markerUnits: "userSpaceOnUse", orient: "auto" },
      svg("path", { d: "M0 0L6 3L0 6z", fill: `var(--${colour})` }));
  const width = 188 + (sides.length - 1) * COLUMN;
  const size = { width, height, viewBox: `0 ${-height} ${width} ${height}`, role: "group", "aria-label": "The model" };
  return svg("svg", size, svg("defs", {}, tip("", "faint"), tip("memory", "accent")), frames, wires, parts);
}
