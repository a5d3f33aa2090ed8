// The page holds each head's queries and keys, and works out the attention as the model did.

const MEAN = "mean"; // in place of a head

function decode(text, Kind) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Kind(bytes.buffer);
}

class Attention {
  constructor(stored) {
    Object.assign(this, stored);
    this.decoded = {};
  }

  array(name, text, Kind) {
    return (this.decoded[name] ??= decode(text, Kind));
  }

  // One head's rows of "query", "key" or "weights".
  rows(name, head) {
    const values = this.array(name, this[name].values, Int16Array);
    const steps = this.array(`${name} steps`, this[name].steps, Float32Array);
    const width = values.length / steps.length;
    const rows = new Float32Array(values.length / this.heads.length);
    const first = this.heads.indexOf(head) * rows.length;
    for (let row = 0; row < rows.length; row += width) {
      const step = steps[(first + row) / width];
      for (let at = row; at < row + width; at++) rows[at] = values[first + at] * step;
    }
    return rows;
  }

  visible(query, key) {
    if (this.mask === null) return true;
    if (this.mask === "causal") return key <= query;
    return this.array("mask", this.mask, Uint8Array)[query * this.keys + key] === 1;
  }

  // q · k times the scale, plus any bias for the distance: (queries, keys).
  scores(head) {
    const { queries, keys, width, scale } = this;
    const [q, k] = [this.rows("query", head), this.rows("key", head)];
    const bias = this.bias && this.array("bias", this.bias, Float32Array);
    const centre = this.heads.indexOf(head) * (queries + keys - 1) + queries - 1;
    const scores = new Float32Array(queries * keys);
    for (let query = 0; query < queries; query++) {
      for (let key = 0; key < keys; key++) {
        let sum = 0;
        for (let a = query * width, b = key * width, end = a + width; a < end; a++, b++) sum += q[a] * k[b];
        scores[query * keys + key] = sum * scale + (bias ? bias[centre + key - query] : 0);
      }
    }
    return scores;
  }

  masked(head) {
    const scores = this.scores(head);
    for (let at = 0; this.mask !== null && at < scores.length; at++) {
      if (!this.visible(Math.floor(at / this.keys), at % this.keys)) scores[at] = -Infinity;
    }
    return scores;
  }

  softmax(head) {
    if (head === MEAN) {
      const mean = new Float32Array(this.queries * this.keys);
      for (const own of this.heads) this.softmax(own).forEach((weight, at) => (mean[at] += weight / this.heads.length));
      return mean;
    }
    if (this.scale === null) return this.rows("weights", head);
    const weights = this.masked(head);
    for (let start = 0; start < weights.length; start += this.keys) {
      const end = start + this.keys;
      let top = -Number.MAX_VALUE;
      let total = 0;
      for (let at = start; at < end; at++) top = Math.max(top, weights[at]);
      for (let at = start; at < end; at++) total += weights[at] = Math.exp(weights[at] - top);
      for (let at = start; total && at < end; at++) weights[at] /= total;
    }
    return weights;
  }
}

// By kind, a list of layers.
const ATTENTIONS = {};
for (const stored of DATA.attentions) (ATTENTIONS[stored.kind] ??= []).push(new Attention(stored));

// The layer and head on show for each kind. At first, the one that is most particular about its keys.
const CHOICES = {};
for (const [kind, layers] of Object.entries(ATTENTIONS)) {
  const all = layers.flatMap((layer) => layer.heads.map((head, at) => ({ layer, head, focus: layer.focus[at] })));
  CHOICES[kind] = all.reduce((best, one) => (one.focus > best.focus ? one : best));
}

const written = (x, digits) => (x === -Infinity ? "−∞" : x.toFixed(digits).replace("-", "−"));
