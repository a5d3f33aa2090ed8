// The page holds each head's queries and keys, and works out the attention as the model did.

const MEAN = "mean"; // in place of a head
const LATER = "later"; // in place of a layer

// The digits of packing.py: printable ASCII, but for what JSON or HTML would have to escape.
const DIGIT_CODES = range(95).map((at) => at + 32).filter((code) => !'"\\<'.includes(String.fromCharCode(code)));
const DIGITS = Uint8Array.from(range(128), (code) => Math.max(DIGIT_CODES.indexOf(code), 0));

function unpack({ text, top, digits, count, levels, width, centre }) {
  const middle = Math.floor((levels - 1) / 2);
  const numbers = new Float32Array((text.length / (1 + (digits * width) / count)) * width);
  const shift = centre ? unpack(centre) : new Float32Array(width);
  for (let at = 0, place = 0; at < numbers.length; ) {
    const step = (top * 2 ** (-DIGITS[text.charCodeAt(place++)] / 8)) / middle;
    for (let column = 0; column < width; ) {
      let joined = 0;
      for (let digit = 0; digit < digits; digit++) joined = joined * DIGIT_CODES.length + DIGITS[text.charCodeAt(place++)];
      for (let own = 0; own < count; own++) {
        const rest = Math.floor(joined / levels);
        numbers[at++] = (joined - rest * levels - middle) * step + shift[column++];
        joined = rest;
      }
    }
  }
  return numbers;
}

function meanOf(parts, weightsOf) {
  let mean;
  for (const part of parts) {
    const weights = weightsOf(part);
    mean ??= new Float32Array(weights.length);
    for (let at = 0; at < mean.length; at++) mean[at] += weights[at] / parts.length;
  }
  return mean;
}

class Attention {
  constructor(stored) {
    Object.assign(this, stored);
  }

  get hides() {
    return this.mask !== "none" || (this.window !== null && this.window < this.keys);
  }

  visible(query, key) {
    if (this.mask !== "none" && this.mask !== "causal") return this.mask[query * this.keys + key] === "1";
    return (this.mask === "none" || key <= query) && Math.abs(query - key) < (this.window ?? Infinity);
  }

  // 1 for each cell that is visible.
  get seen() {
    const { queries, keys } = this;
    return (this.cells ??= Uint8Array.from({ length: queries * keys }, (_, at) => this.visible(Math.floor(at / keys), at % keys)));
  }

  // q · k times the scale, plus any bias for the distance: (queries, keys).
  scores(head, seen = null) {
    const { queries, keys, width, scale } = this;
    const place = this.heads.indexOf(head);
    const [q, k] = [unpack(this.query[place]), unpack(this.key[Math.floor(head / this.group)])];
    const bias = this.bias && unpack(this.bias);
    const centre = place * (queries + keys - 1) + queries - 1;
    const scores = new Float32Array(queries * keys).fill(-Infinity);
    for (let query = 0; query < queries; query++) {
      for (let key = 0; key < keys; key++) {
        if (seen && !seen[query * keys + key]) continue;
        let sum = 0;
        for (let a = query * width, b = key * width, end = a + width; a < end; a++, b++) sum += q[a] * k[b];
        scores[query * keys + key] = sum * scale + (bias ? bias[centre + key - query] : 0);
      }
    }
    return scores;
  }

  masked(head) {
    return this.scores(head, this.hides ? this.seen : null);
  }

  softmax(head) {
    if (head === MEAN) return (this.mean ??= meanOf(this.heads, (own) => this.softmax(own)));
    if (this.scale === null) return unpack(this.weights[this.heads.indexOf(head)]);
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

// The layers that alignments come from, as one.
class LaterLayers extends Attention {
  constructor(layers) {
    super({ ...layers[0], layer: LATER, scale: null, off: [], layers });
  }

  softmax(head) {
    return meanOf(this.layers, (layer) => layer.softmax(head));
  }
}
