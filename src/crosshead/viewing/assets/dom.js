// Elements are built from nodes and never from markup, so that users' text stays text.

const DATA = JSON.parse(document.getElementById("data").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child !== null && child !== false));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const range = (count) => [...Array(count).keys()];
const clamp = (x, low, high) => Math.min(high, Math.max(low, x));
const quoted = (token) => html("bdi", {}, `“${token}”`);

function shortened(token) {
  const letters = [...token];
  return letters.length > 14 ? `${letters.slice(0, 13).join("")}…` : token;
}

// The room that a column of tokens needs, in pixels.
function labelWidth(tokens) {
  const pen = html("canvas").getContext("2d");
  pen.font = "bold 12px system-ui, sans-serif";
  return Math.ceil(Math.max(30, ...tokens.map((token) => pen.measureText(shortened(token)).width))) + 10;
}

function press(buttons, chosen) {
  buttons.forEach((button, at) => button.setAttribute("aria-pressed", at === chosen));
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
  buttons.forEach((button, at) => (button.tabIndex = at === Math.max(chosen, 0) ? 0 : -1));
  if (focused) buttons[chosen]?.focus();
}
