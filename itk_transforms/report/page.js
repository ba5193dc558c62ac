const sliders = [...document.querySelectorAll(".slider input")];

function show(slider) {
  const stack = slider.closest(".stack");
  for (const use of stack.querySelectorAll("use")) {
    use.setAttribute("href", use.getAttribute("href").replace(/(-\d+-)\d+$/, `$1${slider.value}`));
  }
  stack.querySelector("output").value = JSON.parse(slider.dataset.places)[slider.value];
}

for (const slider of sliders) {
  slider.addEventListener("input", () => show(slider));
  show(slider); // A browser may have restored its position.
}

for (const row of document.querySelectorAll("[data-slices]")) {
  row.addEventListener("click", () => {
    row.dataset.slices.split(" ").forEach((slice, n) => {
      sliders[n].value = slice;
      show(sliders[n]);
    });
    sliders[0].closest("section").scrollIntoView();
  });
}
