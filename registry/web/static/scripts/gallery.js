// Gives a pair of pictures a slider, and changes examples without adding to the history.
for (const pair of document.querySelectorAll("[data-slider]")) {
  const slider = Object.assign(document.createElement("input"), { type: "range", ariaLabel: pair.dataset.slider });
  const split = () => pair.style.setProperty("--split", `${slider.value}%`);
  slider.addEventListener("input", split);
  // On iOS a range moves only by its thumb.
  slider.addEventListener("pointermove", (event) => {
    if (!event.buttons) return;
    slider.value = (100 * event.offsetX) / slider.offsetWidth;
    split();
  });
  if (pair.querySelector("source")) slider.value = 25; // what moves is the point
  split();
  pair.append(slider);
  pair.classList.add("sliding");
}

const slides = document.querySelector(".slides");
for (const link of document.querySelectorAll(".strip a")) {
  const slide = document.querySelector(link.hash);
  link.addEventListener("click", (event) => {
    event.preventDefault();
    slides.scrollLeft = slide.offsetLeft - slides.firstElementChild.offsetLeft;
  });
  new IntersectionObserver(
    (entries) => {
      const isShown = entries.at(-1).intersectionRatio > 0.5;
      link.ariaCurrent = isShown ? "true" : null;
      if (!isShown) for (const player of slide.querySelectorAll("video, audio")) player.pause();
    },
    { root: slides, threshold: 0.5 },
  ).observe(slide);
}
