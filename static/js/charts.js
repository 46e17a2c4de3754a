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

const TAG_HEIGHT = 15;
const TAG_DISTANCES = [14, 29, 44, 59, 74, 89, 104];
// In twelfths of a turn from the right, the diagonals first: lines mostly run level or upright.
const TAG_DIRECTIONS = [10, 8, 2, 4, 11, 7, 1, 5, 9, 3, 0, 6].map((at) => (at * Math.PI) / 6);

const overlap = (a, b) =>
  Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;

// Puts each tag at the nearest spot that is inside the plot and clear of points and other tags.
function placeTags(data, { meta, margin, xaxis, yaxis }, plot) {
  const width = plot.clientWidth - margin.l - margin.r;
  const height = plot.clientHeight - margin.t - margin.b;
  const share = (value, { range: [from, to] }) => (value - from) / (to - from);
  const pixels = (x, y) => ({ x: width * share(x, xaxis), y: height * (1 - share(y, yaxis)) });
  const taken = data
    .filter((trace) => trace.marker)
    .flatMap(({ x, y }) => x.map((_, at) => ({ ...pixels(x[at], y[at]), width: 10, height: 10 })));
  const isFree = (box) =>
    Math.abs(box.x - width / 2) <= (width - box.width) / 2 &&
    Math.abs(box.y - height / 2) <= (height - box.height) / 2 &&
    !taken.some((other) => overlap(box, other));

  return meta.tags.flatMap((tag) => {
    const point = pixels(tag.x, tag.y);
    const size = { width: 4 + 10 * tag.text.length, height: TAG_HEIGHT };
    const outwards = point.x < width / 2 ? Math.PI : 0;
    const directions = meta.outwards ? [outwards, ...TAG_DIRECTIONS] : TAG_DIRECTIONS;
    const spot = TAG_DISTANCES.flatMap((distance) =>
      directions.map((angle) => ({
        x: point.x + (distance + size.width / 2 - 5) * Math.cos(angle),
        y: point.y + (distance + 2) * Math.sin(angle),
        ...size,
      })),
    ).find(isFree);
    if (!spot) return [];
    taken.push(spot);
    const leader = { ax: spot.x - point.x, ay: spot.y - point.y, standoff: 5, arrowhead: 0 };
    const arrowcolor = xaxis.tickfont.color;
    const font = { size: 12, weight: 600 };
    return { ...tag, ...leader, arrowcolor, arrowwidth: 0.75, borderpad: 0, font };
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
