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
    const name = decodeURIComponent(link.pathname.split("/").pop());
    const copy = document.createElement("a");
    copy.href = "data:application/octet-stream;base64," + window.downloads[name];
    copy.download = name;
    copy.click();
  });
});

function load(name, then) {
  const script = document.createElement("script");
  script.src = document.documentElement.dataset.content_root + "_static/" + name;
  script.onload = then;
  document.head.append(script);
}
