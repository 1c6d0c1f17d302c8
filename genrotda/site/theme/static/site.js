// Draw each chart with sliders in the place of its still picture.
addEventListener("DOMContentLoaded", () => {
  const boxes = document.querySelectorAll(".sliders");
  if (boxes.length === 0) return;

  const vega = document.createElement("script");
  vega.src = document.documentElement.dataset.content_root + "_static/vega.js";
  vega.onload = () => {
    for (const box of boxes) {
      const chart = JSON.parse(box.dataset.chart);
      const fitted = { ...chart, width: "container", autosize: { type: "fit-x", contains: "padding" } };
      vegaEmbed(box, fitted, { actions: false, renderer: "svg" });
    }
  };
  document.head.append(vega);
});
