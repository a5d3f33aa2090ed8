// Scales that run from light to dark, or from orange to blue, so that none depends on red against green.

const RAMPS = {
  light: {
    weights: [[250, 252, 255], [187, 214, 238], [92, 160, 210], [28, 99, 170], [8, 38, 92]],
    signed: [[150, 62, 0], [240, 170, 100], [250, 250, 250], [120, 175, 220], [12, 66, 135]],
  },
  dark: {
    weights: [[12, 16, 34], [36, 72, 128], [44, 138, 170], [150, 205, 160], [253, 238, 120]],
    signed: [[255, 178, 102], [150, 85, 25], [16, 18, 24], [40, 100, 165], [150, 205, 255]],
  },
};

// A function from 0…1 to red, green and blue.
function ramp(name) {
  const stops = RAMPS[document.documentElement.dataset.theme][name];
  const table = range(257).map((level) => {
    const place = (level / 256) * (stops.length - 1);
    const low = Math.min(Math.floor(place), stops.length - 2);
    return stops[low].map((from, at) => Math.round(from + (stops[low + 1][at] - from) * (place - low)));
  });
  return (share) => table[Math.round(clamp(share, 0, 1) * 256)];
}

// Most weights are small, so the colour follows the square root.
function weightScale() {
  const colours = ramp("weights");
  return { colours, of: (weight) => colours(Math.sqrt(Math.max(weight, 0))), ticks: ["0", "0.25", "1"] };
}

function shareScale() {
  const colours = ramp("weights");
  return { colours, of: colours, ticks: ["0", "0.5", "1"] };
}

function signedScale(values, least = 1e-9) {
  const colours = ramp("signed");
  const reach = values.reduce((most, x) => (Number.isFinite(x) ? Math.max(most, Math.abs(x)) : most), least);
  const ticks = [written(-reach, 1), "0", written(reach, 1)];
  return { colours, of: (x) => colours(0.5 + x / reach / 2), ticks };
}

// Black or white, whichever has the greater contrast.
function inkOn(colour) {
  const [red, green, blue] = colour.map((level) => ((level / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000" : "#fff";
}

const shaded = (colour) => `background:rgb(${colour});color:${inkOn(colour)}`;

// One pixel for each cell. A colour of null leaves it clear.
function paint(canvas, rows, columns, colourAt) {
  Object.assign(canvas, { width: columns, height: rows });
  const image = new ImageData(columns, rows);
  for (let row = 0, at = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++, at += 4) {
      const colour = colourAt(row, column);
      if (!colour) continue;
      image.data.set(colour, at);
      image.data[at + 3] = 255;
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function legend(title, scale, hidden) {
  const strip = paint(html("canvas"), 1, 100, (_, column) => scale.colours(column / 99));
  const ticks = html("div", { class: "ticks" }, scale.ticks.map((tick) => html("span", {}, tick)));
  const hatch = hidden && html("div", {}, html("span", { class: "hatched" }), "hidden by the mask");
  return html("div", { class: "legend" }, html("div", {}, strip, ticks), html("div", {}, title), hatch);
}
