// Draw each chart with sliders in the place of its still picture.
addEventListener("DOMContentLoaded", () => {
  const boxes = document.querySelectorAll(".sliders");
  if (boxes.length === 0) return;

  load("vega.js", () => {
    for (const box of boxes) {
      const chart = JSON.parse(box.dataset.chart);
      const fitted = { ...chart, width: "container", autosize: { type: "fit-x", contains: "padding" } };
      vegaEmbed(box, fitted, { actions: false, renderer: "svg" }).then(() => showValues(box, chart));
    }
  });
});

// A slider counts its steps. Show the value of the step instead of its number.
function showValues(box, chart) {
  for (const [name, values] of Object.entries(chart.usermeta ?? {})) {
    const slider = box.querySelector(`input[name="${name}_step"]`);
    const show = () => (slider.previousSibling.textContent = `${name} = ${values[slider.value - 1]}`);
    slider.nextSibling.hidden = true;
    slider.addEventListener("input", show);
    show();
  }
}

// On a page that is opened as a file, a browser would show a download instead of saving it.
// So there, each file comes from a copy in downloads.js.
addEventListener("click", (event) => {
  const link = event.target.closest("a[download]");
  if (!link || link.protocol !== "file:") return;
  event.preventDefault();

  load("downloads.js", () => {
    const address = inSite(link);
    const copy = document.createElement("a");
    copy.href = "data:application/octet-stream;base64," + window.downloads[address];
    copy.download = address.split("/").pop();
    copy.click();
  });
});

// Give each search result an excerpt, around the first word that was searched for.
addEventListener("DOMContentLoaded", () => {
  const results = document.getElementById("search-results");
  if (!results) return;
  const query = new URLSearchParams(location.search).get("q") ?? "";
  const word = query.trim().toLowerCase().split(/\s+/)[0];

  function addExcerpts() {
    for (const item of results.querySelectorAll("li:not(:has(p))")) {
      const link = item.querySelector("a");
      const text = window.texts[inSite(link)] ?? "";
      const signature = link.hash.startsWith("#genrotda.") ? text.indexOf(`${link.hash.split(".").pop()}(`) : -1;
      const start = signature >= 0 ? signature : Math.max(text.toLowerCase().indexOf(word) - 80, 0);
      const excerpt = item.appendChild(document.createElement("p"));
      excerpt.className = "context";
      excerpt.textContent = `${start ? "… " : ""}${text.slice(start, start + 240)} …`;
    }
  }
  load("texts.js", () => {
    addExcerpts();
    new MutationObserver(addExcerpts).observe(results, { childList: true, subtree: true });
  });
});

// A link's address from the site's folder, such as figures/05_scores.pdf.
function inSite(link) {
  const root = new URL(document.documentElement.dataset.content_root, location.href);
  return decodeURIComponent(link.pathname.slice(root.pathname.length));
}

const loaded = new Set();

function load(name, then) {
  if (loaded.has(name)) return then();
  const script = document.createElement("script");
  script.src = document.documentElement.dataset.content_root + "_static/" + name;
  script.onload = () => {
    loaded.add(name);
    then();
  };
  document.head.append(script);
}
