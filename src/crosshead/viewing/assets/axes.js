// The rows and columns of a picture, as tokens or as whole words, and its numbers on them.

const PIECE = "·";
const SIGNS = { "␣": "a space that is a token of its own", "↵": "a line break", "<pad>": "the token from which the decoder starts" };
const labelOf = (token) => (token.piece && token.name !== "…" ? PIECE + token.name : token.name);
const tokensOf = (side) => (RUN.axes[side] ?? RUN.axes.cross).queries.tokens;
const wordAt = (axis, row) => axis.words.find((word) => word.rows.includes(row));

// Each entry has a `label`, and the `rows` of its tokens.
function entriesOf(axis, asWords) {
  if (!asWords) return axis.tokens.map((token, row) => ({ ...token, label: labelOf(token), rows: [row] }));
  return axis.words.map(({ name, rows }) => ({ ...axis.tokens[rows[0]], piece: false, label: name, rows }));
}

// A decoder's row reads one token and `predicts` the next.
function rowsOf(kind, asWords) {
  const { queries } = RUN.axes[kind];
  const { written: output, firstStep } = RUN;
  const rows = entriesOf(queries, asWords);
  if (kind === "encoder" || output?.tokens.length + firstStep !== queries.tokens.length) return rows;
  if (kind === "cross" && asWords) { // here a word's rows are the steps that write it, as in an alignment
    const steps = output.words.map(({ name, rows: own }) => ({ predicts: name, rows: own.map((row) => row + firstStep) }));
    return [...entriesOf(queries, false).slice(0, firstStep), ...steps.map((one) => ({ ...one, label: wordAt(queries, one.rows[0]).name }))];
  }
  return rows.map((one) => {
    const step = one.rows.at(-1) - firstStep;
    return step < 0 ? one : { ...one, predicts: asWords ? wordAt(output, step).name : labelOf(output.tokens[step]) };
  });
}

// A word's weight is the sum over its keys, and the mean over its queries.
function gathered(values, keys, rows, columns) {
  const found = new Float32Array(rows.length * columns.length);
  rows.forEach((row, at) => {
    for (let column = 0; column < columns.length; column++) {
      let sum = 0;
      for (const query of row.rows) for (const key of columns[column].rows) sum += values[query * keys + key];
      found[at * columns.length + column] = sum / row.rows.length;
    }
  });
  return found;
}

// Each row's weights as shares of what does not go to the first token.
function withoutSink(weights, keys) {
  const rest = weights.slice();
  for (let start = 0; start < rest.length; start += keys) {
    rest[start] = 0;
    const row = rest.subarray(start, start + keys);
    const total = row.reduce((sum, weight) => sum + weight) || 1;
    for (let key = 0; key < keys; key++) row[key] /= total;
  }
  return rest;
}

const hasSink = (kind) => kind === "decoder" && ATTENTIONS.decoder[0].keys > 2 && ATTENTIONS.decoder[0].mask === "causal";
const hidesSink = (kind) => STATE.hidesSink && hasSink(kind);

// What a picture shows of one head. `method` is the Attention's that gives the stage's numbers.
function gridOf(layer, head, method) {
  const { kind, keys } = layer;
  const rows = rowsOf(kind, STATE.words);
  const columns = entriesOf(RUN.axes[kind].keys, STATE.words).filter((one) => !hidesSink(kind) || one.rows.at(-1) > 0);
  const gather = (values) => gathered(values, keys, rows, columns);
  const exact = layer.softmax(head);
  const weights = gather(hidesSink(kind) ? withoutSink(exact, keys) : exact);
  const seen = layer.hides && gather(layer.seen);
  return {
    rows, columns, weights, exact,
    values: method === "softmax" ? weights : gather(layer[method](head)),
    visible: (row, column) => !seen || seen[row * columns.length + column] > 0,
    rowOf: (values, row) => values.subarray(row * columns.length, (row + 1) * columns.length),
  };
}

// Says what the marks on these labels mean.
function labelNotes(entries) {
  const piece = entries.find((one) => one.label.startsWith(PIECE) && one.piece);
  const roles = [...new Set(entries.map((one) => one.role).filter(Boolean))];
  const signs = Object.entries(SIGNS).filter(([sign]) => entries.some((one) => one.label === sign));
  return [
    signs.length > 0 && remark(signs.map(([sign, meaning]) => `${sign} is ${meaning}. `)),
    piece && remark(`${PIECE} marks a piece of the word before it, as in `, quoted(piece.label), ": the model's vocabulary lacks the whole word."),
    roles.length > 0 && html("p", { id: "roles", class: "faint" }, "Who speaks: ", roles.map((role) => html("span", { "data-role": role }, role)), "Unmarked tokens are the chat template's own."),
  ];
}
