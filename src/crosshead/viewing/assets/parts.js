// What each part of the model does, and the shapes that pass through it.

const TITLES = {
  encoder: "Encoder self-attention",
  decoder: ATTENTIONS.decoder?.[0].mask === "none" && ATTENTIONS.decoder[0].keys > 1 ? "Decoder self-attention" : "Masked self-attention",
  cross: "Cross-attention",
};

const shape = (...sizes) => sizes.map((size) => size.toLocaleString("en")).join(" × ");

function attentionPart(kind) {
  const layer = ATTENTIONS[kind][0];
  const side = kind === "encoder" ? "encoder" : "decoder";
  const { width, heads, windows } = DATA.stacks[side];
  const own = DATA.stacks.encoder && DATA.stacks.decoder ? `the ${side}'s tokens` : "the tokens";
  const source = kind === "cross" ? "the encoder's memory" : own;
  const hides = layer.mask !== "causal" ? "" : " The mask sets the scores of later tokens to −∞, so their weights are exactly 0 and no token can see what it has to predict.";
  const says = {
    encoder: `Every token looks at every other${windows.some(Boolean) ? ", or in a local layer at those near it" : ""}. Its query is compared with each key, softmax turns those scores into weights, and it takes that weighted average of the values.`,
    decoder: `Each token compares its query with the keys, and takes a weighted average of the values.${hides}`,
    cross: "The decoder looks at the input. Its queries ask what is needed for the next token, and the keys and values come from the encoder's memory. The whole input may be seen.",
  };
  return {
    title: TITLES[kind],
    says: says[kind] + (layer.bias ? " This model adds a learned bias for each distance to the scores." : ""),
    facts: {
      [`Queries, from ${own}`]: shape(heads, layer.queries, layer.width),
      [`Keys and values, from ${source}`]: shape(heads / layer.group, layer.keys, layer.width),
      "Weights: heads, queries, keys": shape(heads, layer.queries, layer.keys),
      "Output, heads joined": shape(layer.queries, width),
    },
    attention: kind,
  };
}

function embeddingsPart(side, stack, stream) {
  const { vocabulary, positions, segments, norm } = stack.embeddings;
  const order = {
    learned: "A learned vector for its position is added, since attention by itself is blind to order.",
    sinusoidal: "Waves that encode its position are added, since attention by itself is blind to order.",
    sinusoidal_inclusive: "Waves that encode its position are added, since attention by itself is blind to order.",
    learned_and_relative: "A learned vector for its position is added, and attention is also told how far apart two tokens are.",
    rotary: "No position is added here: attention turns each query and key by an angle that grows with its position.",
    relative: "No position is added here: this model tells attention how far apart two tokens are.",
  };
  const more = (segments ? " Another vector says which text of a pair it is in." : "") + (norm ? " The sum is normalised." : "");
  return {
    title: "Embeddings",
    says: `Each token's id picks one row of a table. ${order[positions]}${more}`,
    facts: { "In: ids": shape(tokensOf(side).length), Table: shape(vocabulary, stack.width), Out: stream },
    panel: () => tokensPanel(side),
  };
}

function headPart() {
  const { kind, outputs } = RUN.prediction;
  const side = DATA.stacks.decoder ? "decoder" : "encoder";
  const [count, width] = [tokensOf(side).length, DATA.stacks[side].width];
  const [title, says, logits] = {
    writing: ["Next token", "A linear layer scores every token of the vocabulary, and softmax makes probabilities. The chosen token is read back in, and the decoder runs again.", [count, outputs]],
    filling: ["Masked words", "A linear layer scores the whole vocabulary at each position. At a mask, the best scores are the model's guesses at the missing word.", [count, outputs]],
    tags: ["Token labels", "One linear layer scores the labels for each token.", [count, outputs]],
    span: ["Answer span", "One linear layer gives each token two scores: as the answer's start, and as its end.", [count, 2]],
    classes: ["Classifier", "One vector stands for the whole text, and a linear layer turns it into a score for each label.", [outputs]],
  }[kind];
  return { title, says, facts: { In: shape(count, width), "Out: logits": shape(...logits) }, panel: predictionPanel };
}

// A part's id is "head", "why", "memory", or its side, its sublayer and its role, joined by dots.
function describe(id) {
  if (id === "head") return headPart();
  if (id === "why") return { title: "Why this answer?", says: "Which parts of the input the result rests on, and in which layer it was settled.", panel: whyPanel };
  const [side, sublayer, role] = id === "memory" ? ["encoder"] : id.split(".");
  const stack = DATA.stacks[side];
  const stream = shape(tokensOf(side).length, stack.width);
  const attention = sublayer === "cross" || id === "memory" || !ATTENTIONS[side] ? "cross" : side;
  const through = { facts: { In: stream, Out: stream }, attention };
  if (id === "memory") {
    const says = "What the encoder made of the input: one vector for each token. It is computed once, and every decoder layer makes its own keys and values from it.";
    return { title: "Memory", says, facts: { Memory: stream }, attention };
  }
  const mechanism = role && mechanismPart(side, role, stack);
  if (mechanism) return { attention, ...mechanism };
  if (role === "norm") {
    const how = stack.norm === "rms" ? "Each token's vector is scaled to a root mean square of 1, and then by learned gains." : "Each token's vector is shifted to mean 0 and scaled to variance 1, and then given learned gains" + (stack.norm === "layer" ? " and biases." : ".");
    const where = sublayer === "final" ? "This last one follows the whole stack." : stack.outputNorm ? "This model has one before the sublayer, and another on its output, before the sum." : stack.residual === "pre" ? "It comes before the sublayer, so the residual path passes it by." : "It comes after the sum, as in the original paper.";
    return { title: "Norm", says: `${how} That keeps the numbers in range however deep the model is. ${where}`, ...through };
  }
  if (role === "add") {
    const says = "The sublayer's output is added to its input. So a sublayer only has to learn a correction, and gradients have a straight path back through the stack.";
    return { title: "Residual connection", says, ...through };
  }
  if (sublayer === "embeddings") return embeddingsPart(side, stack, stream);
  if (sublayer !== "feed") {
    const part = attentionPart(attention);
    const grouped = stack.keyValueHeads < stack.heads ? ` Its ${stack.heads} heads share ${stack.keyValueHeads} set${stack.keyValueHeads > 1 ? "s" : ""} of keys and values, which keeps the cache small.` : "";
    return { ...part, says: part.says + grouped };
  }
  const { width, activation, gated } = stack.feedForward;
  return {
    title: "Feed-forward",
    says: `Each token on its own is widened, passed through ${activation}${gated ? " times a gate" : ""}, and narrowed again. Tokens do not meet here: that is attention's job.`,
    facts: { In: stream, Hidden: shape(tokensOf(side).length, width), Out: stream },
    attention,
  };
}
