// Everything that the reader has chosen. Any panel can be drawn again from this alone.

const STATE = {
  part: null, // an id, as parts.js has them
  picture: "heatmap",
  stage: 2,
  words: false, // whole words in place of tokens
  hidesSink: false,
  isUnfolded: false, // a section's description
  cell: {}, // pixels, by kind, once the reader has zoomed
  choices: {}, // by kind, a layer's number and a head
};

// The pass on show, which for a translation is a sentence; and by kind, a list of its layers.
let RUN, ATTENTIONS;

function useRun(index) {
  RUN = DATA.runs[index];
  if (!RUN.layers) {
    RUN.layers = {};
    for (const stored of RUN.attentions) (RUN.layers[stored.kind] ??= []).push(new Attention(stored));
    const later = RUN.layers.cross?.filter((one) => DATA.alignment.layers.includes(one.layer));
    RUN.later = RUN.alignments.length ? new LaterLayers(later) : null;
    RUN.selections = {}; // by kind, in tokens
  }
  ATTENTIONS = RUN.layers;
}

// A translation opens on what its alignments come from, and anything else on the head that is most particular about its keys.
function choiceFor(kind) {
  if (kind === "cross" && RUN.later) return (STATE.choices.cross ??= { layer: LATER, head: MEAN });
  const all = ATTENTIONS[kind].flatMap(({ layer, heads, focus }) => heads.map((head, at) => ({ layer, head, focus: focus[at] })));
  return (STATE.choices[kind] ??= all.reduce((best, one) => (one.focus > best.focus ? one : best)));
}

const layerOf = (kind, { layer }) => (layer === LATER && RUN.later) || (ATTENTIONS[kind].find((one) => one.layer === layer) ?? ATTENTIONS[kind].at(-1));

function nameOf(kind, choice) {
  const { layer, layers } = layerOf(kind, choice);
  const numbers = (layers ?? [{ layer }]).map((one) => one.layer);
  const which = `layer${numbers.length > 1 ? "s" : ""} ${numbers.join(", ")}`;
  return `${which}, ${choice.head === MEAN ? "mean of heads" : `head ${choice.head}`}`;
}

// The token that the result is about: an answer's or an entity's first, or a mask.
const rowOfInterest = () => DATA.result?.marks.flatMap((one) => one.rows)[0] ?? RUN.prediction?.masks?.[0];

useRun(0);
