// Puts the page together, and keeps the diagram, the buttons and the panels on the same part.

const byId = (id) => document.getElementById(id);
const SECTIONS = [["encoder.self", "encoder"], ["decoder.self", "decoder"], ["decoder.cross", "cross"]]
  .filter(([, kind]) => ATTENTIONS[kind])
  .map(([id]) => id);
let currentPart = SECTIONS.at(-1);
if (DATA.prediction) SECTIONS.push("head");

function choose(id) {
  const part = describe((currentPart = id));
  for (const node of document.querySelectorAll("[data-part]")) node.setAttribute("aria-pressed", node.dataset.part === id);
  const facts = Object.entries(part.facts).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
  byId("about").replaceChildren(html("h2", {}, part.title), html("p", {}, part.says), html("dl", { class: "facts" }, facts));
  const beside = part.attention && !SECTIONS.includes(id) && heading(TITLES[part.attention], "beside it");
  const panel = part.prediction ? predictionPanel() : part.tokens ? tokensPanel(part.tokens) : attentionPanel(part.attention);
  byId("shown").replaceChildren();
  fill(byId("shown"), {}, [beside || null, panel]);
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light" : "Dark";
  choose(currentPart);
}

const opening = (text) => ([...text].length > 240 ? `${[...text].slice(0, 240).join("")}…` : text);
const verdict = DATA.written || (DATA.prediction?.squash ? DATA.prediction.labels[0].name : "");
const remarks = [...DATA.warnings, ...(DATA.int8 ? ["This model is quantised, so its weights differ from float32's."] : [])];
fill(byId("texts"), {}, [
  html("bdi", { title: DATA.text }, opening(DATA.text)),
  verdict ? [" → ", html("strong", {}, html("bdi", { title: verdict }, opening(verdict))), DATA.given ? " (given, not the model's own)" : null] : null,
  remarks.map((remark) => html("span", { class: "warning" }, remark)),
]);
fill(byId("sections"), {}, SECTIONS.map((id) =>
  html("button", { type: "button", "data-part": id, onclick: () => choose(id) }, describe(id).title)));
byId("diagram").append(drawDiagram(choose));
byId("theme").onclick = () => setTheme(document.documentElement.dataset.theme !== "dark");
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
setTheme(prefersDark.matches);
