// The page at /. Text only ever goes into text nodes. URLs are relative, so it works under a prefix.
"use strict";

const byId = (id) => document.getElementById(id);
function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function table(rows) {
  const cells = ([name, score]) => {
    const meter = Object.assign(element("meter"), { value: score });
    return [name, score.toFixed(4), meter].map((cell) => element("td", cell));
  };
  return rows.length ? element("table", ...rows.map((row) => element("tr", ...cells(row)))) : element("p", "Nothing was found.");
}
const labelled = (reply) => table(reply.flat().map((one) => [one.label, one.score]));
const prose = (field) => (reply) => element("p", reply[0][field]);

// For each task: an example, the name and example of a second box, the request, and how to show the reply.
const TASKS = {
  classify: { text: "A warm, funny film.", show: labelled },
  "zero-shot": {
    text: "The striker scored twice in the final.",
    second: ["Labels, with commas between", "sport, politics, cooking"],
    body: (inputs, labels) => ({ inputs, parameters: { candidate_labels: labels.split(",").map((one) => one.trim()).filter(Boolean) } }),
    show: labelled,
  },
  tag: {
    text: "Ada Lovelace lived in London.",
    show: (reply) => table(reply.map((one) => [`${one.word} (${one.entity_group})`, one.score])),
  },
  answer: {
    name: "Question",
    text: "Where did she live?",
    second: ["Context", "Ada Lovelace lived in London."],
    body: (question, context) => ({ inputs: { question, context } }),
    show: (reply) => table([[reply.answer || "The context does not say.", reply.score]]),
  },
  fill: { text: "Paris is the [MASK] of France.", show: (reply) => table(reply.flat().map((one) => [one.sequence, one.score])) },
  translate: {
    text: "The house is small.",
    second: ["Into which language, if the model knows several", "de"],
    body: (inputs, language) => ({ inputs, parameters: { tgt_lang: language.trim() || null } }),
    show: prose("translation_text"),
  },
  summarize: {
    text: "The town council voted on Monday to rebuild the old stone bridge, which floods closed last winter. Work will begin in May and should take eight months. Until then, a free ferry will cross the river every half hour. Shopkeepers on both banks, who have lost a third of their trade, welcomed the decision.",
    show: prose("summary_text"),
  },
  generate: {
    text: "Once upon a time",
    second: ["max_new_tokens, if not the model's own", ""],
    body: (inputs, most) => ({ inputs, parameters: { max_new_tokens: most.trim() ? Number(most) || most : null } }),
    show: prose("generated_text"),
  },
  chat: { text: "What is the capital of France?", show: (reply) => element("p", reply.text) },
  extract: {
    text: "Ada paid 12.50 in Paris.",
    second: ["Fields, with commas between", "name, amount:number, city"],
    body: (inputs, fields) => ({ inputs, parameters: { fields } }),
    show: (reply) => element("pre", JSON.stringify(reply.fields, null, 2)),
  },
  embed: {
    text: "A warm, funny film.",
    show: (reply) => element("p", `${reply.length} numbers: ${reply.slice(0, 8).map((x) => x.toFixed(4)).join(", ")}, …`),
  },
};
const OTHER_TASK = { text: "", show: (reply) => element("pre", JSON.stringify(reply, null, 2)) };

let routes = [];

async function ask(path, body) {
  const key = sessionStorage.getItem("key");
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const reply = await fetch(`.${path}`, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  byId("unlock").hidden = reply.status !== 401;
  if (!reply.ok) throw new Error((await reply.json()).error);
  return reply;
}

const noticing = (work) => async (event) => {
  event?.preventDefault();
  byId("notice").textContent = "";
  try {
    await work();
  } catch (error) {
    byId("notice").textContent = error.message;
  }
  byId("run").disabled = false;
};

function current() {
  const { task, path } = routes[byId("route").selectedIndex];
  const { body = (inputs) => ({ inputs }), ...rest } = TASKS[task] ?? OTHER_TASK;
  return { ...rest, path, body: body(byId("text").value, byId("second").value) };
}

// The input goes after the #, which a browser sends to no server and so to no log.
function link() {
  const { path, body } = current();
  byId("view").href = `#${encodeURIComponent(JSON.stringify({ path, body }))}`;
}

function chooseRoute() {
  const { name = "Text", text, second } = current();
  byId("text-name").textContent = name;
  byId("text").value = text;
  byId("second").parentNode.hidden = !second;
  [byId("second-name").textContent, byId("second").value] = second ?? ["", ""];
  byId("result").replaceChildren();
  byId("raw").hidden = true;
  link();
}

async function run() {
  const { path, body, show } = current();
  byId("run").disabled = true;
  byId("result").replaceChildren();
  const reply = await ask(path, body);
  const result = await reply.json();
  byId("result").replaceChildren(show(result));
  byId("notice").textContent = JSON.parse(reply.headers.get("Crosshead-Warnings") ?? "[]").join(" ");
  byId("exchange").textContent = `POST ${path}\n${JSON.stringify(body)}\n\n${JSON.stringify(result, null, 2)}`;
  byId("raw").hidden = false;
}

async function showView({ path, body }) {
  if (!routes.some((route) => route.path === path)) throw new Error("This server has no such model.");
  byId("result").textContent = "Watching the model…";
  try {
    const page = await (await ask(`${path}/view`, body)).text();
    document.body.append(Object.assign(element("iframe"), { title: "Attention", sandbox: "allow-scripts", srcdoc: page }));
  } finally {
    byId("result").textContent = "";
  }
}

async function start() {
  const models = await (await ask("/models")).json();
  routes = models.flatMap(({ alias, tasks }) => Object.entries(tasks).map(([task, path]) => ({ alias, task, path })));
  // A chat model classifies only with labels, which is the zero-shot choice.
  routes = routes.filter(({ alias, task }) => task !== "classify" || !models.find((one) => one.alias === alias).tasks.chat);
  if (location.hash.length > 1) return showView(JSON.parse(decodeURIComponent(location.hash.slice(1))));
  byId("route").replaceChildren(...routes.map(({ alias, task }) => element("option", `${alias}: ${task}`)));
  byId("try").hidden = false;
  chooseRoute();
}

byId("route").onchange = chooseRoute;
byId("text").oninput = byId("second").oninput = link;
byId("try").onsubmit = noticing(run);
byId("unlock").onsubmit = noticing(() => {
  sessionStorage.setItem("key", byId("key").value.trim());
  return start();
});
noticing(start)();
