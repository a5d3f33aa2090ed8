// The panels for the two ends of the model: the tokens that go in, and what the head makes of them.

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const chip = (attributes, token, below) => html("span", attributes, token, below !== undefined && html("small", {}, below));
const heading = (title, remark) => html("h3", {}, title, remark ? html("span", { class: "faint" }, ` ${remark}`) : null);

function tokensPanel(side) {
  const chips = tokensOf(side).map((token, at) => chip({}, token, DATA.ids[side][at]));
  return [heading("The tokens", "and their ids"), html("div", { class: "chips" }, chips)];
}

function bars(candidates, id) {
  const logits = "logit" in candidates[0];
  const squashed = DATA.prediction.squash !== null;
  const header = html("tr", {}, ["", logits && "logit", squashed && "probability", ""].map((name) => name !== false && html("th", {}, name)));
  const rows = candidates.map(({ name, logit, probability, chosen }) =>
    html("tr", { class: chosen ? "chosen" : null },
      html("td", {}, html("bdi", {}, name)),
      logits && html("td", {}, written(logit, 3)),
      squashed && html("td", {}, percent(probability)),
      html("td", {}, squashed && html("div", { style: `width:${100 * probability}%` }))));
  return html("table", { id, class: "bars" }, header, rows);
}

function classesPanel({ pooling, pooled, hidden, activation, labels, outputs, squash }) {
  const tokens = tokensOf(DATA.stacks.decoder ? "decoder" : "encoder");
  const isPooled = (at) => pooling === "mean" || at === (pooling === "first" ? 0 : tokens.length - 1);
  function strip(vector) {
    const scale = signedScale(vector);
    const canvas = html("canvas", { class: "strip", role: "img", "aria-label": `${vector.length} numbers` });
    canvas.onpointermove = (event) => {
      const at = clamp(Math.floor((event.offsetX / canvas.clientWidth) * vector.length), 0, vector.length - 1);
      canvas.title = `${at}: ${written(vector[at], 3)}`;
    };
    return [paint(canvas, 1, vector.length, (_, at) => scale.of(vector[at])), legend(scale, false)];
  }
  const which = { first: "The first token has attended to all the others.", last: "Only the last token has seen all the others.", mean: "All tokens are averaged." };
  const shown = outputs > labels.length ? `The best ${labels.length} of ${outputs}.` : "";
  return [
    heading("1. Pool.", which[pooling]),
    html("div", { class: "chips" }, tokens.map((token, at) => chip({ class: isPooled(at) ? "pooled" : null }, token))),
    heading("2. The pooled vector", `has ${pooled.length} numbers.`), strip(pooled),
    hidden && [heading("3. A linear layer", `and ${activation} make ${hidden.length} more.`), strip(hidden)],
    heading(`${hidden ? 4 : 3}. A linear layer gives the logits${squash ? `, and ${squash} the probabilities` : ""}.`, shown),
    bars(labels.map((label, at) => ({ ...label, chosen: at === 0 })), "labels"),
  ];
}

function stepsPanel({ kind, steps, first }) {
  const writing = kind === "writing";
  const attention = ["cross", "decoder", "encoder"].find((one) => ATTENTIONS[one]);
  const { queries, keys } = DATA.tokens[attention];
  const choiceOf = (step) => step.candidates.find((one) => one.chosen).name;
  // Early layers look at what was just read. Late ones look for what comes next.
  const choice = { layer: ATTENTIONS[attention].at(-2) ?? ATTENTIONS[attention][0], head: MEAN };
  let current = first;
  let weights;

  const buttons = steps.map((step, at) =>
    html("button", { type: "button", onclick: () => show(at) },
      writing ? choiceOf(step) : queries[step.row], kind === "tags" && html("small", {}, choiceOf(step))));
  const back = html("button", { id: "back", type: "button", onclick: () => show(current - 1) }, "← Back");
  const next = html("button", { id: "next", type: "button", onclick: () => show(current + 1) }, "Next →");
  const status = html("span", { id: "status", "aria-live": "polite" });
  const [candidates, attended] = [html("div"), html("div", { id: "attended", class: "chips" })];

  function show(wanted) {
    const step = steps[(current = clamp(wanted, 0, steps.length - 1))];
    const { layer } = choice;
    const scale = weightScale();
    rove(buttons, current);
    buttons.forEach((button, at) => button.classList.toggle("later", writing && at > current));
    const verbs = writing ? [": it has just read ", DATA.given ? ", and is made to write " : ", and writes "] : [": ", " is most like "];
    status.replaceChildren(`${writing ? "Step" : "Token"} ${current + 1} of ${steps.length}`, verbs[0], quoted(queries[step.row]), verbs[1], quoted(choiceOf(step)));
    candidates.replaceChildren(bars(step.candidates, "candidates"));
    attended.replaceChildren(...range(layer.keys).filter((key) => layer.visible(step.row, key)).map((key) => {
      const weight = weights[step.row * layer.keys + key];
      const colour = scale.of(weight);
      return chip({ style: `background:rgb(${colour});color:${inkOn(colour)}` }, keys[key], weight.toFixed(2));
    }));
  }
  function weigh() {
    weights = choice.layer.softmax(choice.head);
    show(current);
  }
  const menus = headMenus(choice, weigh);
  weigh();
  const keyed = arrows((down, across) => show(current + down + across));
  return [
    html("div", { class: "controls" }, html("div", { class: "group" }, back, next), status),
    html("div", { id: "steps", class: "chips", role: "group", "aria-label": "Tokens", onkeydown: keyed }, buttons),
    heading("Top candidates", writing ? "as the model rates them, before any rule of the search" : ""), candidates,
    heading(attention === "cross" ? "The source words that it attends to" : "The tokens that it attends to", `in ${TITLES[attention].toLowerCase()}`),
    html("div", { class: "controls" }, menus.nodes), attended,
  ];
}

function predictionPanel() {
  const { prediction } = DATA;
  if (prediction.kind === "classes") return classesPanel(prediction);
  if (prediction.kind !== "span") return stepsPanel(prediction);
  return [heading("The answer starts at"), bars(prediction.start, "starts"), heading("And ends at"), bars(prediction.end, "ends")];
}
