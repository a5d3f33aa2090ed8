// The top of the page: all of the text, and the model's result, marked in it where that is possible.

function markedText(part) {
  const letters = [...DATA.texts[part]]; // offsets count code points
  const found = [];
  let done = 0;
  for (const { start, end, label } of DATA.result?.marks.filter((one) => one.part === part) ?? []) {
    found.push(letters.slice(done, start).join(""), html("mark", { "data-label": label }, letters.slice(start, end).join("")));
    done = end;
  }
  return html("bdi", {}, found, letters.slice(done).join(""));
}

function summary() {
  const { texts, turns, result, written: output, given } = DATA;
  const { labels, squash } = RUN.prediction ?? {};
  const strong = (words) => html("strong", {}, html("bdi", {}, words));
  const line = (name, content, role = null) => html("div", { class: "line", "data-role": role }, html("span", { class: "speaker" }, name), html("span", {}, content));
  const made = output && [strong(output), given && " (given, not the model's own)"];
  if (turns.length) return [turns.map(({ role, content }) => line(role, html("bdi", {}, content), role)), line("assistant", made, "assistant")];
  if (result?.kind === "answer") {
    const answer = [strong(result.answer ?? "The context does not say."), ` ${percent(result.score)}`];
    return [line("question", markedText(0)), line("answer", answer), line("context", markedText(1))];
  }
  const guesses = RUN.prediction?.masks?.map((row) => RUN.prediction.steps[row].candidates[0]) ?? [];
  const filled = guesses.length > 0 && guesses.map((one, at) => [at > 0 && ", ", strong(one.name), ` ${percent(one.probability)}`]);
  const verdict = made || filled || (labels && (squash ? [strong(labels[0].name), ` ${percent(labels[0].probability)}`] : strong(written(labels[0].logit, 3))));
  const input = texts.map((_, part) => [part > 0 && " ‖ ", markedText(part)]);
  if (verdict && texts.join("").length > 200) return [line("result", verdict), line("text", input)]; // or it would be out of sight
  return [input, verdict ? [" → ", verdict] : null];
}

function remarks() {
  const { kept, isFramed } = RUN;
  return [
    [...DATA.warnings, DATA.int8 && "This model runs on rounded numbers for speed, so its attention differs a little from the exact model's."].map((one) => one && html("p", { class: "warning" }, one)),
    DATA.result?.kind === "entities" && !DATA.result.marks.length && remark("The model found no entity."),
    kept.length > 0 && remark("The model reads and writes a short placeholder for ", kept.map((one, at) => [at > 0 && ", ", quoted(one)]), ". Its first token is labelled with your text, and its others with “…”."),
    isFramed && remark("The first translation of this sentence was doubtful, so it was translated again within a few other words. Those are shown here, and are left out of the result."),
  ];
}

function drawSummary() {
  const texts = fill(byId("texts"), {}, summary());
  const mark = texts.querySelector("mark");
  if (mark && mark.offsetTop + mark.offsetHeight > texts.clientHeight) texts.scrollTop = mark.offsetTop - texts.clientHeight / 2;
}
