// The panels for the two ends of the model: the tokens that go in, and what the head makes of them.

const writtenAt = (step) => (RUN.written?.tokens[step.row - RUN.firstStep] ? labelOf(RUN.written.tokens[step.row - RUN.firstStep]) : choiceOf(step));
const choiceOf = (step) => step.candidates.find((one) => one.chosen).name;
const isTagged = (token) => !token.special && !token.piece; // a word's first token speaks for it
const tokenNotes = (tokens) => labelNotes(tokens.map((token) => ({ ...token, label: labelOf(token) })));

function tokensPanel(side) {
  const chips = tokensOf(side).map((token) => chip({ "data-role": token.role }, labelOf(token), token.id));
  return [heading("The tokens", "and their ids"), scrolling({ class: "chips" }, "Tokens", chips), tokenNotes(tokensOf(side))];
}

function bars(candidates, id) {
  const logits = "logit" in candidates[0];
  const squashed = RUN.prediction.squash !== null;
  const header = html("tr", {}, [logits ? "label" : "candidate", logits && "logit", squashed && "probability"].map((name) => name && html("th", {}, name)), html("td"));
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
    return [paint(canvas, 1, vector.length, (_, at) => scale.of(vector[at])), legend("each number", scale)];
  }
  const which = { first: "The first token has attended to all the others.", last: "Only the last token has seen all the others.", mean: "All tokens are averaged." };
  const shown = outputs > labels.length ? `The best ${labels.length} of ${outputs}.` : "";
  return [
    heading("1. Pool.", which[pooling]),
    scrolling({ class: "chips" }, "Tokens", tokens.map((token, at) => chip({ class: isPooled(at) ? "pooled" : null }, labelOf(token)))), tokenNotes(tokens),
    heading("2. The pooled vector", `has ${pooled.length} numbers.`), strip(pooled),
    hidden && [heading("3. A linear layer", `and ${activation} make ${hidden.length} more.`), strip(hidden)],
    heading(`${hidden ? 4 : 3}. A linear layer gives the logits${squash ? `, and ${squash} the probabilities` : ""}.`, shown),
    bars(labels.map((label, at) => ({ ...label, chosen: at === 0 })), "labels"),
  ];
}

function stepsPanel({ kind, steps, entities }) {
  const writing = kind === "writing";
  const attention = ["cross", "decoder", "encoder"].find((one) => ATTENTIONS[one]);
  const [queries, keys] = [RUN.axes[attention].queries.tokens, RUN.axes[attention].keys.tokens];
  const choice = (STATE.choices.steps ??= { layer: RUN.later ? LATER : (ATTENTIONS[attention].at(-2) ?? ATTENTIONS[attention][0]).layer, head: MEAN });
  const isEntity = (step) => entities && isTagged(queries[step.row]) && choiceOf(step) !== "O";
  const firstWord = Math.max(steps.findIndex(isEntity), steps.findIndex((step) => !queries[step.row].special), 0);
  RUN.step ??= writing ? 0 : rowOfInterest() ?? firstWord;
  let weights;

  const buttons = steps.map((step, at) => button({ class: isEntity(step) ? "entity" : null, onclick: () => show(at) },
    html("bdi", {}, writing ? writtenAt(step) : labelOf(queries[step.row])),
    kind === "tags" && html("small", {}, isTagged(queries[step.row]) ? choiceOf(step) : "–")));
  const back = button({ id: "back", onclick: () => show(RUN.step - 1) }, "← Back");
  const next = button({ id: "next", onclick: () => show(RUN.step + 1) }, "Next →");
  const status = html("span", { id: "status", "aria-live": "polite" });
  const [candidates, attended] = [html("div"), scrolling({ id: "attended", class: "chips" }, "Attended tokens")];

  function show(wanted) {
    const step = steps[(RUN.step = clamp(wanted, 0, steps.length - 1))];
    const layer = layerOf(attention, choice);
    const scale = weightScale();
    rove(buttons, RUN.step);
    buttons.forEach((one, at) => one.classList.toggle("later", writing && at > RUN.step));
    const verbs = writing ? [": it has just read ", DATA.given ? ", and is made to write " : ", and writes "] : [": ", kind === "tags" ? " is tagged " : " is most likely "];
    replace(status, writing ? `Step ${RUN.step + 1} of ${steps.length}` : `Token ${RUN.step}`, verbs[0], quoted(labelOf(queries[step.row])), verbs[1], quoted(writing ? writtenAt(step) : choiceOf(step)),
      kind === "tags" && !isTagged(queries[step.row]) && ", which goes unused: only a word's first token counts");
    replace(candidates, bars(step.candidates, "candidates"), !step.candidates[0].chosen && !DATA.given &&
      remark("It did not write the likeliest. Beam search looks further ahead, sampling draws by chance, a rule may ban a repeat, and rounding can tip a near tie."));
    replace(attended, keys.map((token, key) => {
      const weight = weights[step.row * layer.keys + key];
      const isShown = layer.visible(step.row, key) && !(key === 0 && hidesSink(attention));
      return isShown && chip({ style: shaded(scale.of(weight)), "data-role": token.role }, labelOf(token), Math.abs(weight).toFixed(2));
    }));
  }
  function weigh() {
    weights = layerOf(attention, choice).softmax(choice.head);
    if (hidesSink(attention)) weights = withoutSink(weights, keys.length);
    show(RUN.step);
  }
  const menus = headMenus(attention, choice, weigh);
  weigh();
  const list = html("div", { id: "steps", class: "chips", role: "group", "aria-label": "Tokens", onkeydown: arrows((down, across) => show(RUN.step + down + across)) }, buttons);
  queueMicrotask(() => (list.scrollTop = buttons[RUN.step].offsetTop - list.clientHeight / 2));
  return [
    html("div", { class: "controls" }, html("div", { class: "group" }, back, next), status), list,
    entities && remark("O means outside any entity. B- begins one, and I- goes on with it."),
    heading("Top candidates", writing ? "as the model rates them, before any rule of the search" : ""), candidates,
    heading(attention === "cross" ? "The source tokens that it attends to" : "The tokens that it attends to", `in ${TITLES[attention].toLowerCase()}`),
    html("div", { class: "controls" }, menus.nodes, hasSink(attention) && checkbox("sink", "Hide the first token", "hidesSink", weigh)), attended,
    tokenNotes([...keys, ...queries]),
  ];
}

function spanPanel({ start, end }) {
  const marked = DATA.result?.marks[0]?.rows ?? [];
  const tokens = tokensOf(DATA.stacks.decoder ? "decoder" : "encoder");
  const chips = tokens.map((token, row) => chip({ class: marked.includes(row) ? "entity" : null }, labelOf(token)));
  const list = scrolling({ id: "answer", class: "chips" }, "Tokens", chips);
  queueMicrotask(() => (list.scrollTop = (chips[marked[0]]?.offsetTop ?? 0) - list.clientHeight / 2));
  return [
    heading("The tokens", marked.length ? "with the answer marked" : ""), list, tokenNotes(tokens),
    heading("The answer starts at"), bars(start, "starts"), heading("And ends at"), bars(end, "ends"),
    remark("The answer is the likeliest pair of a start and an end within the context, widened to whole words. Its score leaves the question's tokens out, so it can be higher than the product of the two. Pointing at the very first token means that there is none."),
  ];
}

function predictionPanel() {
  const { prediction } = RUN;
  return ({ classes: classesPanel, span: spanPanel }[prediction.kind] ?? stepsPanel)(prediction);
}
