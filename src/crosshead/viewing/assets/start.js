// Puts the page together, and keeps the diagram, the buttons and the panels on the same part.

const SECTIONS = [["encoder.self", "encoder"], ["decoder.self", "decoder"], ["decoder.cross", "cross"]]
  .filter(([, kind]) => ATTENTIONS[kind])
  .map(([id]) => id);
STATE.part = ["span", "tags"].includes(RUN.prediction?.kind) ? "head" : SECTIONS.at(-1);
if (RUN.prediction) SECTIONS.push("head");
const hasLens = RUN.prediction?.lens?.length || RUN.prediction?.steps?.some((step) => step.lens?.length);
if (hasLens || RUN.alignments.length || DATA.attributions.length) SECTIONS.push("why");
const narrow = matchMedia("(max-width: 860px)");

function drawPart() {
  const part = describe(STATE.part);
  for (const node of document.querySelectorAll("[data-part]")) node.setAttribute("aria-pressed", node.dataset.part === STATE.part);
  const facts = Object.entries(part.facts ?? {}).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
  const [says, shapes] = [html("p", {}, part.says), facts.length > 0 && html("dl", { class: "facts" }, facts)];
  const isSection = SECTIONS.includes(STATE.part);
  // Above a section's picture, whatever would push it out of sight is folded.
  const folded = (title, ...content) => html("details", { open: STATE.isUnfolded ? "" : null, ontoggle: (event) => (STATE.isUnfolded = event.target.open) }, html("summary", {}, title), content);
  const about = !isSection ? [says, shapes] : narrow.matches ? folded("What this is", says, shapes) : [says, shapes && folded("Shapes", shapes)];
  replace(byId("about"), html("h2", { tabindex: -1 }, part.title), about);
  replace(byId("shown"), part.panel?.() ?? [!isSection && heading(TITLES[part.attention], "beside it"), attentionPanel(part.attention)]);
}

// A panel draws its picture in a microtask, so this waits for that.
const revealPanel = (start) => queueMicrotask(() => reveal(start, byId("figure")?.lastChild ?? byId("shown")));

function choose(id, event) {
  const isFromSections = byId("sections").contains(event.target);
  STATE.part = id;
  drawPart();
  revealPanel(byId("sections"));
  if (!isFromSections && !event.detail) byId("about").firstChild.focus({ preventScroll: true }); // by the keyboard
}

const sentences = DATA.runs.length > 1 ? DATA.runs.map((run, at) =>
  button({ title: run.source, onclick: () => { chooseSentence(at); revealPanel(byId("sentences")); } }, `${at + 1}. `, html("bdi", {}, shortened(run.source, 28)))) : [];

function chooseSentence(index) {
  useRun(index);
  press(sentences, index);
  replace(byId("notes"), remarks());
  drawPart();
}

// Draws the same again, and leaves the reader where they were.
function redraw() {
  const [focused, top] = [document.activeElement.id, scrollY];
  drawPart();
  queueMicrotask(() => {
    scrollTo(scrollX, top);
    byId(focused)?.focus({ preventScroll: true });
  });
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light" : "Dark";
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
setTheme(prefersDark.matches);
prefersDark.onchange = () => { setTheme(prefersDark.matches); redraw(); };
byId("theme").onclick = () => { setTheme(document.documentElement.dataset.theme !== "dark"); redraw(); };
let drawnWidth = innerWidth; // a phone's height changes as it scrolls
addEventListener("resize", () => drawnWidth !== (drawnWidth = innerWidth) && redraw());

drawSummary();
byId("sentences").hidden = !sentences.length;
fill(byId("sentences"), {}, sentences);
fill(byId("sections"), {}, SECTIONS.map((id) => button({ "data-part": id, onclick: (event) => choose(id, event) }, describe(id).title)));
byId("sections").append(button({ id: "to-diagram", onclick: () => byId("diagram").scrollIntoView() }, "Diagram ↓"));
byId("diagram").append(drawDiagram(choose));
chooseSentence(0);
