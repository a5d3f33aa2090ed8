// Elements are built from nodes and never from markup, so that users' text stays text.

const DATA = JSON.parse(document.getElementById("data").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child !== null && child !== false && child !== undefined));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const byId = (id) => document.getElementById(id);
const range = (count) => [...Array(count).keys()];
const clamp = (x, low, high) => Math.min(high, Math.max(low, x));
const quoted = (token) => html("bdi", {}, `“${token}”`);
const percent = (share) => `${(100 * share).toFixed(share > 0.999 ? 2 : 1)}%`;
const written = (x, digits) => (x === -Infinity ? "−∞" : x.toFixed(digits).replace("-", "−"));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

const heading = (title, remark) => html("h3", {}, title, remark ? html("span", { class: "faint" }, ` ${remark}`) : null);
const remark = (...words) => html("p", { class: "faint" }, words);
const button = (attributes, ...children) => html("button", { type: "button", ...attributes }, children);
const chip = (attributes, token, below) => html("span", attributes, html("bdi", {}, token), below !== undefined && html("small", {}, below));
const scrolling = (attributes, label, ...children) => html("div", { tabindex: 0, role: "group", "aria-label": label, ...attributes }, children);

function replace(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

function shortened(text, most = 16) {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}

// The room that the longest of these labels needs, in pixels.
function labelWidth(labels) {
  const pen = html("canvas").getContext("2d");
  pen.font = "bold 12px system-ui, sans-serif";
  return Math.ceil(Math.max(24, ...labels.map((label) => pen.measureText(label).width))) + 14;
}

// Scrolls the page to `start`, unless the top of `result` is well within sight.
function reveal(start, result = start) {
  const isAbove = start.getBoundingClientRect().top < 0;
  if (isAbove || result.getBoundingClientRect().top > innerHeight - 240) start.scrollIntoView();
}

function press(buttons, chosen) {
  buttons.forEach((one, at) => one.setAttribute("aria-pressed", at === chosen));
}

// Calls `move(down, across)` for the arrow keys.
function arrows(move) {
  const steps = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  return (event) => {
    if (!(event.key in steps)) return;
    event.preventDefault();
    move(...steps[event.key].map((step) => step * (event.shiftKey ? 10 : 1)));
  };
}

// One stop for the Tab key in a set of buttons; the arrows do the rest.
function rove(buttons, chosen) {
  const focused = buttons.includes(document.activeElement);
  press(buttons, chosen);
  buttons.forEach((one, at) => (one.tabIndex = at === Math.max(chosen, 0) ? 0 : -1));
  if (focused) buttons[chosen]?.focus();
}
