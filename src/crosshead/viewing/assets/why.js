// Why this answer: the words that moved a label, where each written word came from, and each layer's guess.

const MOST_LISTED = 5;
const LEAST_EFFECT = 0.5; // that gets the full colour, so that a text of small effects stays pale

function attributionPanel() {
  const { labels: [{ name, probability }], squash } = RUN.prediction;
  const found = DATA.attributions;
  const scale = signedScale(found.map((one) => one.effect), LEAST_EFFECT);
  const figure = (score) => (squash ? percent(score) : written(score, 3));
  const status = html("p", { id: "without", "aria-live": "polite" });
  const buttons = found.map((one, at) => button({ style: shaded(scale.of(one.effect)), onclick: () => show(at) }, html("bdi", {}, one.text)));
  const ranked = [...found].sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
  function show(wanted) {
    const { text, effect, score } = found[(RUN.word = clamp(wanted, 0, found.length - 1))];
    rove(buttons, RUN.word);
    replace(status, "Without ", quoted(text), `, ${name} goes from ${figure(probability)} to `, html("strong", {}, figure(score)), ` (effect ${written(effect, 2)}).`);
  }
  show(RUN.word ?? found.indexOf(ranked.find((one) => one.effect > 0) ?? ranked[0]));
  const rows = ranked.slice(0, MOST_LISTED).map((one) =>
    html("tr", {}, html("td", {}, html("bdi", {}, one.text)), html("td", {}, written(one.effect, 2)), html("td", {}, figure(one.score))));
  return [
    heading(`The words that moved ${name}`),
    remark(`Each was taken out, and the model was run again. Its effect is how far the ${squash ? "label's log-odds" : "value"} fell. Attention alone would not tell this. Where two words say the same, either can go with little effect.`,
      found.some((one) => /\s/.test(one.text)) && " In a long text, phrases that matter little are taken out whole."),
    legend(`effect: against ← → for ${name}`, scale),
    html("div", { id: "attributions", class: "chips", role: "group", "aria-label": "Words", onkeydown: arrows((down, across) => show(RUN.word + down + across)) }, buttons),
    status,
    rows.length > 0 && html("table", { id: "strongest", class: "bars" }, html("tr", {}, ["strongest", "effect", "without it"].map((one) => html("th", {}, one))), rows),
  ];
}

function alignmentPanel() {
  const scale = shareScale();
  const rows = RUN.alignments.map(({ target, source, context, weight, grounding }) => html("tr", {},
    html("td", {}, html("bdi", {}, target)), html("td", {}, html("bdi", {}, source), context && html("bdi", { class: "faint" }, ` ${context}`)), html("td", {}, weight.toFixed(2)),
    html("td", { style: shaded(scale.of(grounding)) }, grounding.toFixed(2))));
  return [
    heading("Where each word came from"),
    html("p", { id: "method", class: "faint" }, `A written word's source is ${DATA.alignment.method}. That is what --alignments prints. It is where the model looked, which is often but not always what it translated. The share counts only what went to the source's words, so it is higher than the map's weight.`),
    remark("Its grounding is the share of cross-attention, in the last layer but one, that went to the source's words at all, and not to an instruction or an end token. Small words often have little. Near 0, the source beside it means little, and a long stretch like that may be invented."),
    scrolling({ class: "scroller" }, "Alignments", html("table", { id: "alignments", class: "words" },
      html("tr", {}, ["written", "source", "share", "grounding"].map((one) => html("th", {}, one))), rows)),
  ];
}

// A column for each thing that is predicted, and a row for each layer, from the last down to the first.
function lensPanel() {
  const { kind, steps, lens, labels, squash } = RUN.prediction;
  const tokens = tokensOf(DATA.stacks.decoder ? "decoder" : "encoder");
  const isWord = (step) => kind !== "tags" || isTagged(tokens[step.row]);
  const columns = steps ? steps.filter((step) => step.lens?.length && isWord(step)) : [{ lens }];
  if (!columns[0]?.lens.length) return null;
  const scale = shareScale();
  const isShare = kind !== "classes" || squash !== null;
  const titleOf = (step) => (steps ? (kind === "writing" ? writtenAt(step) : labelOf(tokens[step.row])) : labels?.[0].name ?? "answer");
  const cell = ([name, best, final]) => html("td", { style: isShare ? shaded(scale.of(final ?? best)) : null },
    html("bdi", {}, shortened(name, steps ? 16 : 80)), html("small", {}, isShare ? percent(best) : written(best, 3)),
    isShare && final !== null && html("small", { class: "final" }, `final answer ${percent(final)}`));
  const rows = range(columns[0].lens.length).reverse().map((layer) =>
    html("tr", {}, html("th", { scope: "row" }, `layer ${layer}`), columns.map((step) => cell(step.lens[layer]))));
  const isCut = steps && steps.some((step) => !step.lens) && !RUN.prediction.masks?.length;
  return [
    heading("If the model stopped at each layer"),
    remark("Each layer's output is given straight to the head, and a cell shows its best guess with that guess's probability. Tokens that differ only in a space before them look alike. Only the last layer was trained for this, so early guesses can be noise. This is known as the logit lens.",
      isCut && ` Only the first ${columns.length} tokens are shown.`),
    isShare && legend("probability of the final answer", scale),
    scrolling({ class: "scroller" }, "Each layer's guess", html("table", { id: "lens", class: "words" },
      html("tr", {}, html("th", {}, kind === "writing" ? "writes" : "for"), columns.map((step) => html("th", {}, html("bdi", {}, shortened(titleOf(step)))))), rows)),
  ];
}

const whyPanel = () => [DATA.attributions.length > 0 && attributionPanel(), RUN.alignments.length > 0 && alignmentPanel(), RUN.prediction && lensPanel()];
