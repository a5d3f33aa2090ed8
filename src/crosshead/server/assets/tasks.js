// For each task: its boxes and their examples, the request that they make, and how to show the reply.

const MASK = /\[MASK\]|<mask>/gi;
const paragraph = (...children) => element("p", { dir: "auto" }, ...children);
const asJson = (reply) => element("pre", {}, JSON.stringify(reply, null, 2));
const lines = (text) => text.split("\n").filter((line) => line.trim());

function scores(rows, caption) {
  const row = ([name, score]) => element("tr", {},
    element("td", { dir: "auto" }, name),
    element("td", { className: "score" }, score.toFixed(4)),
    element("td", { className: "bar" }, element("meter", { value: score, ariaHidden: "true" })));
  return element("table", {}, caption && element("caption", {}, caption), rows.map(row));
}

// The text with these spans marked. The server counts in code points.
function marked(text, spans) {
  const characters = [...text];
  const part = (start, end) => characters.slice(start, end).join("");
  const pieces = spans.flatMap(({ start, end, entity_group: label }, at) => [
    part(spans[at - 1]?.end ?? 0, start),
    element("mark", {}, part(start, end), label && element("small", {}, label)),
  ]);
  return paragraph(pieces, part(spans.at(-1)?.end ?? 0));
}

function labels(reply) {
  const ranked = reply.flat();
  return ranked.length ? scores(ranked.map((one) => [one.label, one.score])) : paragraph("No label scores as much as min_score.");
}

function entities(reply, { inputs }) {
  const found = reply.entities ?? reply;
  const table = found.length ? scores(found.map((one) => [`${one.word} (${one.entity_group})`, one.score])) : paragraph("Nothing was found.");
  return [reply.redacted ? paragraph(reply.redacted) : found.length && marked(inputs, found), table];
}

function answers(reply, { inputs }) {
  const spans = [reply].flat();
  const table = scores(spans.map((one) => [one.answer || "The context does not say.", one.score]));
  return [table, spans[0].answer && marked(inputs.context, [spans[0]])];
}

function fillings(reply, { inputs }) {
  const masks = [...inputs.matchAll(MASK)];
  return (masks.length > 1 ? reply : [reply]).map((candidates, at) => {
    const [before, after] = [inputs.slice(0, masks[at].index), inputs.slice(masks[at].index + masks[at][0].length)];
    const around = (word) => [before.replace(/^.+\s(.{60,})$/s, "… $1"), element("mark", {}, word), after.replace(/^(.{60,}?)\s.+$/s, "$1 …")];
    const rows = candidates.map((one) => [around(one.token_str.replace(/^##/, "")), one.score]);
    return scores(rows, masks.length > 1 && `Mask ${at + 1}`);
  });
}

function fields(reply) {
  const shown = (value) => (value === null ? element("small", {}, "not given") : typeof value === "string" ? value : JSON.stringify(value));
  const row = ([name, value]) => element("tr", {}, element("th", { scope: "row" }, name), element("td", { dir: "auto" }, shown(value)));
  return reply.fields ? element("table", {}, Object.entries(reply.fields).map(row)) : paragraph("Nothing was extracted.");
}

function vector(reply, { inputs }) {
  if (inputs.sentences) return scores(inputs.sentences.map((one, at) => [one, reply[at]]), "Cosines with the text");
  return paragraph(`${reply.length} numbers: ${reply.slice(0, 8).map((x) => x.toFixed(4)).join(", ")}, …`);
}

const prose = (field) => ({ output: (reply) => reply[0][field], show: (reply) => paragraph(reply[0][field]) });

// `second.option` is the option that the second box sets. `lacks` are those that do not suit the task.
const TASKS = {
  classify: {
    text: "A warm, funny film.",
    second: { name: "A second text, for a model that reads pairs", example: "" },
    lacks: ["candidate_labels", "hypothesis_template"],
    inputs: (text, text_pair) => (text_pair ? { text, text_pair } : text),
    show: labels,
  },
  "zero-shot": {
    text: "The striker scored twice in the final.",
    second: { name: "Labels, with commas between", example: "sport, politics, cooking", option: "candidate_labels", needed: "Type some labels." },
    show: labels,
  },
  tag: { text: "Ada Lovelace lived in London.", show: entities },
  answer: {
    name: "Question",
    needed: "Type a question first.",
    text: "Where did she live?",
    second: { name: "Context", example: "Ada Lovelace lived in London.", needed: "Type the text that holds the answer." },
    inputs: (question, context) => ({ question, context }),
    show: answers,
  },
  fill: { text: "Paris is the [MASK] of France.", show: fillings },
  translate: {
    text: "The house is small.",
    second: { name: "Into which language, if the model knows several", option: "tgt_lang" },
    ...prose("translation_text"),
  },
  summarize: {
    text: "The town council voted on Monday to rebuild the old stone bridge, which floods closed last winter. Work will begin in May and should take eight months. Until then, a free ferry will cross the river every half hour. Shopkeepers on both banks, who have lost a third of their trade, welcomed the decision.",
    ...prose("summary_text"),
  },
  generate: { text: "Once upon a time", streams: true },
  chat: { name: "Your message", text: "What is the capital of France?", streams: true, hasTurns: true },
  extract: {
    text: "Ada paid 12.50 in Paris.",
    second: { name: "Fields, with commas between", example: "name, amount:number, city", option: "fields", needed: "Type the fields to extract.", unless: "schema" },
    show: fields,
  },
  embed: {
    text: "A warm, funny film.",
    second: { name: "Texts to compare it with, one a line, if you like", example: "" },
    inputs: (text, others) => (others ? { source_sentence: text, sentences: lines(others) } : text),
    show: vector,
  },
};
const OTHER_TASK = { text: "", show: asJson };
// A classifier that gives one number, as a reranker does.
const ONE_OUTPUT = {
  ...TASKS.classify,
  name: "Text, or a reranker's query",
  text: "Who may sign?",
  second: { name: "A reranker's passage", example: "Only a director may sign a contract." },
  show: (reply, { inputs }) => (reply.flat().length ? scores([[inputs.text_pair ? "Match" : "Score", reply[0][0].score]]) : labels(reply)),
};
