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

function draw(plot) {
  const { data, layout } = themedFigure(plot);
  return Plotly.react(plot, data, layout, { displayModeBar: false, responsive: true });
}

async function show(plot) {
  try {
    await loadPlotly(plot.dataset.plotly);
  } catch {
    plot.textContent = "The chart could not be loaded. Reload the page to try again.";
    return;
  }
  await draw(plot);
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
