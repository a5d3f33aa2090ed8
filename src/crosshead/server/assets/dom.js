// Text only ever goes into text nodes. What the user has typed is kept for as long as the tab is.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

// A mistake in the form, which `field` can mend.
class Mistake extends Error {
  constructor(message, field) {
    super(message);
    this.field = field;
  }
}

// A text of null is one that has not been typed, and shows the task's example.
const kept = { key: "", route: "", text: null, seconds: {}, options: {}, turns: {} };
try {
  Object.assign(kept, JSON.parse(sessionStorage.getItem(location.pathname)));
} catch {} // a browser may forbid storage, and the page then only forgets on a reload

function keep() {
  try {
    sessionStorage.setItem(location.pathname, JSON.stringify(kept));
  } catch {}
}
