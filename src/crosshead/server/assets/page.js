// The form, and the one run that may be under way.

let routes = []; // each has an id, a path, its task's entry, and its options
let readOptions = () => ({});
let running = null; // the AbortController of the newest run
let viewed = null; // the request behind the result that is shown, with its output

const route = () => routes[byId("route").selectedIndex];
const turns = () => (kept.turns[route().id] ??= []);

function say(status, busy = false) {
  byId("status").replaceChildren(...(busy ? [element("progress", { ariaHidden: "true" })] : []), status);
  byId("result").ariaBusy = busy;
  if (!busy && document.activeElement === byId("stop")) byId("run").focus();
  byId("stop").hidden = !busy;
}

function report(error) {
  if (error instanceof KeyNeeded) {
    const first = "This server needs its API key. Ask whoever started it.";
    byId("key-notice").textContent = kept.key ? "That key is wrong. Check it, and try again." : first;
    byId("unlock").hidden = false;
    return byId("key").select();
  }
  byId("notice").textContent = error.message.replace(/^(inputs(\[\d+\])?|parameters): (.)/, (...found) => found[3].toUpperCase());
  if (error.field?.closest("details") || error.message.startsWith("parameters")) byId("settings").open = true;
  error.field?.focus();
}

function request() {
  const { task } = route();
  const [text, second] = [byId("text").value, task.second && byId("second").value.trim() ? byId("second").value : ""];
  if (!text.trim()) throw new Mistake(task.needed ?? "Type some text first.", byId("text"));
  const parameters = readOptions();
  if (!parameters[task.second?.unless]) {
    if (task.second?.needed && !second) throw new Mistake(task.second.needed, byId("second"));
    if (task.second?.option && second) parameters[task.second.option] = second.trim().replaceAll("\n", ",");
  }
  const inputs = task.hasTurns ? [...turns(), { role: "user", content: text }] : task.inputs?.(text, second) ?? text;
  return { inputs, parameters };
}

// The input goes after the #, which a browser sends to no server and so to no log.
function link() {
  let body = viewed;
  try {
    body ??= request();
  } catch {}
  byId("view").hidden = !body || "sentences" in Object(body.inputs);
  byId("view").textContent = `See the attention for this ${viewed ? "result" : "input"}`;
  if (body) byId("view").href = `#${encodeURIComponent(JSON.stringify({ path: route().path, body }))}`;
}

function showTurns() {
  const shown = route().task.hasTurns ? turns() : [];
  byId("turns").replaceChildren(...shown.map(({ role, content }) => element("p", { className: role, dir: "auto" }, content)));
  byId("forget").hidden = !shown.length;
}

function countOptions() {
  const count = [...byId("options").querySelectorAll("[name]")].filter((field) => field.value.trim()).length;
  byId("chosen").textContent = count ? `(${count} set)` : "";
}

function clear() {
  running?.abort();
  running = viewed = null;
  byId("result").replaceChildren();
  byId("result").className = byId("notice").textContent = "";
  byId("raw").hidden = true;
  say("");
}

function chooseRoute() {
  clear();
  const { id, task, options, example } = route();
  kept.route = id;
  byId(task.hasTurns ? "turns" : "notice").after(byId("result")); // a chat reads down to its box
  byId("text-name").textContent = task.name ?? "Text";
  byId("text").value = kept.text ?? (task.hasTurns && turns().length ? "" : task.text);
  byId("second").parentNode.hidden = !task.second;
  byId("second").rows = task.second?.option ? 1 : 3;
  byId("second-name").textContent = task.second?.name ?? "";
  byId("second").value = kept.seconds[task.second?.name] ?? task.second?.example ?? example?.[task.second?.option] ?? "";
  readOptions = showOptions(options, (kept.options[id] ??= {}));
  for (const refresh of [showTurns, countOptions, link, keep]) refresh();
}

function edited({ target }) {
  if (target === byId("route")) return;
  if (target === byId("text")) kept.text = target.value || null;
  if (target === byId("second")) kept.seconds[route().task.second.name] = target.value;
  keep();
  if (!route()) return;
  if (!route().task.hasTurns) {
    viewed = null;
    if (running || byId("result").hasChildNodes()) byId("result").className = "stale";
    if (!running && byId("result").hasChildNodes()) say("The result is from before your change.");
  }
  countOptions();
  link();
}

// Shows the text as it comes. Once it ends, or is stopped, `written` has all that came.
async function stream(reply, { inputs }, written) {
  const [reasoning, text] = [element("p", { className: "reasoning", dir: "auto", hidden: true }), paragraph()];
  const asked = Array.isArray(inputs) && element("p", { className: "user", dir: "auto" }, inputs.at(-1).content);
  byId("result").replaceChildren(element("div", {}, asked, reasoning, text));
  const last = await follow(reply, (token) => {
    if (written.signal.aborted) return;
    const follows = byId("stop").getBoundingClientRect().top < innerHeight; // unless the user scrolled up
    text.textContent = written.text += token.text;
    reasoning.append(token.reasoning ?? "");
    reasoning.hidden = !reasoning.textContent;
    if (asked && follows) byId("stop").scrollIntoView({ block: "nearest" });
  });
  if (!written.text.trim()) text.append(element("small", {}, "The model wrote nothing."));
  return last;
}

function addTurn({ inputs }, reply) {
  kept.turns[route().id] = [...inputs, { role: "assistant", content: reply }];
  if (byId("text").value === inputs.at(-1).content) [byId("text").value, kept.text] = ["", null];
  byId("forget").hidden = false;
  keep();
}

async function run() {
  if (!routes.length) await start();
  const [{ path, task }, body] = [route(), request()];
  clear();
  showTurns();
  const own = (running = new AbortController());
  const written = { text: "", signal: own.signal };
  say("Working…", true);
  link();
  let [status, failed] = ["", false];
  try {
    const reply = await ask(path, { ...body, ...(task.streams && { stream: true }) }, own.signal);
    const result = await (task.streams ? stream(reply, body, written) : reaching(reply.json()));
    if (running !== own) return;
    if (!task.streams) byId("result").replaceChildren(element("div", {}, task.show(result, body)));
    written.text ||= task.output?.(result) ?? "";
    byId("notice").textContent = (result.warnings ?? JSON.parse(reply.headers.get("Crosshead-Warnings") ?? "[]")).join(" ");
    byId("exchange").textContent = `POST ${BASE}${path}\n${JSON.stringify(body)}\n\n${JSON.stringify(result, null, 2)}`;
    byId("raw").hidden = false;
  } catch (error) {
    if (running !== own) return;
    failed = !own.signal.aborted;
    if (failed) report(error);
    else status = "Stopped.";
  }
  running = null;
  const isStale = byId("result").className && byId("result").hasChildNodes();
  say(isStale ? "The result is from before your change." : status);
  if (written.text && !isStale) viewed = { ...body, output: written.text };
  if (written.text && task.hasTurns && !failed) addTurn(body, written.text);
  link();
}

async function showView({ path, body }) {
  if (!routes.some((one) => one.path === path)) throw new Error("This server has no such model.");
  byId("result").textContent = "Watching the model…";
  try {
    const page = await (await ask(`${path}/view`, body)).text();
    document.body.replaceChildren(element("iframe", { title: "Attention", sandbox: "allow-scripts", srcdoc: page }));
  } finally {
    byId("result")?.replaceChildren();
  }
}

function routesOf({ alias, tasks }, api) {
  // A chat model classifies only with labels, which is the zero-shot choice.
  return Object.keys(tasks).filter((name) => name !== "classify" || !tasks.chat).map((name) => {
    const path = `models/${alias}/${name === "zero-shot" ? "classify" : name}`;
    const functions = parametersOf(api, path).function_to_apply?.enum ?? [];
    const hasOneOutput = functions.includes("sigmoid") && functions.includes("none");
    const task = hasOneOutput ? ONE_OUTPUT : TASKS[name] ?? OTHER_TASK;
    const options = Object.entries(parametersOf(api, path))
      .filter(([option, about]) => about["x-task-option"] && option !== task.second?.option && !task.lacks?.includes(option));
    const [{ value }] = Object.values(api.paths[`/${path}`].post.requestBody.content["application/json"].examples);
    return { id: `${alias}: ${name}`, path, task, options, example: value.parameters };
  });
}

async function start() {
  const [models, api] = await Promise.all(["models", "openapi.json"].map(async (path) => (await ask(path)).json()));
  const hadFocus = byId("unlock").contains(document.activeElement);
  byId("unlock").hidden = true;
  if (hadFocus) byId("text").focus();
  routes = models.flatMap((model) => routesOf(model, api));
  if (location.hash.length > 1) return showView(JSON.parse(decodeURIComponent(location.hash.slice(1))));
  byId("route").replaceChildren(...routes.map(({ id }) => element("option", { selected: id === kept.route }, id)));
  chooseRoute();
}

async function unlock() {
  const key = byId("key").value.trim();
  if (/^[ -~]+$/.test(key)) {
    kept.key = key;
    keep();
    return start();
  }
  const foreign = "A key has only Latin letters, digits and punctuation. Check your keyboard's language, and try again.";
  byId("key-notice").textContent = key ? foreign : "Type the key first.";
  byId("key").select();
}

const reporting = (work) => (event) => {
  event?.preventDefault();
  work().catch(report);
};

byId("api").href = `${BASE}docs`;
byId("text").value = kept.text ?? "";
if (location.hash.length > 1) { // a view has no form, but may have something to say
  byId("try").hidden = true;
  byId("try").after(byId("notice"), byId("result"));
}
byId("route").onchange = chooseRoute;
byId("try").oninput = edited;
byId("try").onsubmit = reporting(run);
byId("unlock").onsubmit = reporting(unlock);
byId("stop").onclick = () => running?.abort();
byId("forget").onclick = () => {
  kept.turns[route().id] = [];
  chooseRoute();
  byId("text").focus();
};
document.onkeydown = (event) => {
  if (event.key === "Escape") running?.abort();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && byId("try")?.contains(event.target)) byId("try").requestSubmit();
};
reporting(start)();
