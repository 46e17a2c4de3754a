// Draws each [data-figure] once it is in view. Plotly is large, so it is not fetched before then.

const darkTheme = matchMedia("(prefers-color-scheme: dark)");
let plotlyLoaded;

function loadPlotly(source) {
  plotlyLoaded ??= new Promise((resolve, reject) => {
    const script = document.createElement("script");
    document.head.append(Object.assign(script, { src: source, onload: resolve, onerror: reject }));
  });
  return plotlyLoaded;
}

// A figure names its colours as "var(--token)", which Plotly cannot read.
function themedFigure(plot) {
  const style = getComputedStyle(plot);
  return JSON.parse(document.getElementById(plot.dataset.figure).textContent, (_, value) => {
    const token = typeof value === "string" && /^var\((--[\w-]+)\)$/.exec(value);
    return token ? style.getPropertyValue(token[1]).trim() : value;
  });
}

const LINE_HEIGHT = 13;
const TAG_FONT = 11;
const CLEARANCE = 8;
const TAG_DISTANCES = [7, 16, 28, 42, 58];
// In twelfths of a turn from the right: beside the point first, then above and below it.
const TAG_DIRECTIONS = [0, 6, 9, 3, 11, 1, 7, 5, 10, 2, 8, 4].map((at) => (at * Math.PI) / 6);
const ruler = document.createElement("canvas").getContext("2d");

// Plotly reads tags, links among them, in any label.
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

const overlap = (a, b) =>
  Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;

const gapBetween = (point, box) =>
  Math.hypot(
    Math.max(0, Math.abs(point.x - box.x) - box.width / 2),
    Math.max(0, Math.abs(point.y - box.y) - box.height / 2),
  );

// The thin boxes that a line covers, so that names can keep off it.
function boxesAlong(from, to) {
  const steps = Math.ceil(Math.hypot(to.x - from.x, to.y - from.y) / 8) || 1;
  return Array.from({ length: steps + 1 }, (_, at) => ({
    x: from.x + ((to.x - from.x) * at) / steps,
    y: from.y + ((to.y - from.y) * at) / steps,
    width: 1,
    height: 1,
  }));
}

function lineBoxes({ x, y, line }, pixels) {
  const corners = x.flatMap((_, at) => {
    if (y[at] === null) return [];
    const step = line.shape === "hv" && at && y[at - 1] !== null ? [pixels(x[at], y[at - 1])] : [];
    return [...step, pixels(x[at], y[at])];
  });
  return corners.slice(1).flatMap((corner, at) => boxesAlong(corners[at], corner));
}

// Puts each name at the nearest spot that is inside the plot and clear of points and other names.
// A name with no such spot is left to the hover label and the table.
function placeTags(data, { meta, margin, xaxis, yaxis, font }, plot) {
  const width = plot.clientWidth - margin.l - margin.r;
  const height = plot.clientHeight - margin.t - margin.b;
  const scaled = (value, axis) => (axis.type === "log" ? Math.log10(value) : value);
  const share = (value, axis) =>
    (scaled(value, axis) - axis.range[0]) / (axis.range[1] - axis.range[0]);
  const pixels = (x, y) => ({ x: width * share(x, xaxis), y: height * (1 - share(y, yaxis)) });
  const dots = data
    .filter((trace) => trace.marker)
    .flatMap(({ x, y }) => x.map((_, at) => ({ ...pixels(x[at], y[at]), width: 10, height: 10 })));
  const taken = [...dots];
  const names = [];
  const lines = data.filter((trace) => trace.line).flatMap((trace) => lineBoxes(trace, pixels));
  const isFree = (box) =>
    Math.abs(box.x - width / 2) <= (width - box.width) / 2 &&
    Math.abs(box.y - height / 2) <= (height - box.height) / 2 &&
    !taken.some((other) => overlap(box, other));
  const muted = xaxis.tickfont.color;
  ruler.font = `${TAG_FONT}px ${font.family}`;

  return meta.tags.flatMap((tag) => {
    const point = pixels(tag.x, tag.y);
    const parts = tag.text.split("\n");
    const size = {
      width: 4 + Math.max(...parts.map((line) => ruler.measureText(line).width)),
      height: 3 + LINE_HEIGHT * parts.length,
    };
    const outwards = point.x < width / 2 ? -1 : 1;
    const directions = TAG_DIRECTIONS.filter(
      (angle) => !meta.outwards || Math.cos(angle) * outwards > 0.1,
    );
    const others = dots.filter((dot) => dot.x !== point.x || dot.y !== point.y);
    // A name would be read as that of another point that is nearer, or that its line crosses.
    const isByOwnPoint = (box) => {
      const room = Math.min(gapBetween(point, box) + CLEARANCE, 2 * CLEARANCE);
      const way = boxesAlong(point, box).slice(1);
      return others.every((dot) => gapBetween(dot, box) > room && !way.some((step) => overlap(step, dot)));
    };
    const spots = TAG_DISTANCES.flatMap((distance) =>
      directions.map((angle) => {
        const [across, down] = [Math.cos(angle), Math.sin(angle)];
        const x = point.x + distance * across + (Math.round(across * 1.1) * size.width) / 2;
        return {
          x: Math.min(Math.max(x, size.width / 2 + 1), width - size.width / 2 - 1),
          y: point.y + distance * down + (Math.round(down * 1.1) * size.height) / 2,
          distance,
          ...size,
        };
      }),
    ).filter(
      (box) =>
        isFree(box) &&
        isByOwnPoint(box) &&
        !boxesAlong(point, box).some((dot) => names.some((other) => overlap(dot, other))),
    );
    const isOffLines = (box) =>
      box.distance < TAG_DISTANCES[2] && !lines.some((dot) => overlap(box, dot));
    const spot = spots.find(isOffLines) ?? spots[0];
    if (!spot) return [];
    names.push(spot);
    taken.push(spot, ...boxesAlong(point, spot));
    const [name, ...details] = parts.map(escaped);
    return {
      x: scaled(tag.x, xaxis),
      y: tag.y,
      text: [name, ...details.map((line) => `<span style="color:${muted}">${line}</span>`)].join("<br>"),
      ax: spot.x - point.x,
      ay: spot.y - point.y,
      align: spot.x < point.x - 1 ? "right" : spot.x > point.x + 1 ? "left" : "center",
      standoff: 5,
      arrowhead: 0,
      arrowwidth: 0.75,
      arrowcolor: spot.distance > TAG_DISTANCES[0] ? muted : "rgba(0,0,0,0)",
      borderpad: 0,
      bgcolor: getComputedStyle(document.body).backgroundColor,
      font: { size: TAG_FONT },
    };
  });
}

function draw(plot) {
  const { data, layout } = themedFigure(plot);
  if (layout.meta?.tags) layout.annotations = placeTags(data, layout, plot);
  const size = { width: plot.clientWidth, height: plot.clientHeight };
  return Plotly.react(plot, data, { ...layout, ...size }, { displayModeBar: false });
}

async function show(plot) {
  try {
    await loadPlotly(plot.dataset.plotly);
  } catch {
    plot.textContent = "The chart could not be loaded. Reload the page to try again.";
    return;
  }
  // This also draws it for the first time.
  new ResizeObserver(() => draw(plot)).observe(plot);
  darkTheme.addEventListener("change", () => draw(plot));
}

const observer = new IntersectionObserver((sightings) => {
  for (const { target, isIntersecting } of sightings) {
    if (!isIntersecting) continue;
    observer.unobserve(target);
    show(target);
  }
});
document.querySelectorAll("[data-figure]").forEach((plot) => observer.observe(plot));
