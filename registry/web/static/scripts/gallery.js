// Gives a pair of pictures a slider, and changes examples without adding to the history.
/** @type {NodeListOf<HTMLElement>} */
const pairs = document.querySelectorAll("[data-slider]");
for (const pair of pairs) {
  const slider = Object.assign(document.createElement("input"), { type: "range", ariaLabel: pair.dataset.slider });
  const split = () => pair.style.setProperty("--split", `${slider.value}%`);
  slider.addEventListener("input", split);
  // On iOS a range moves only by its thumb.
  slider.addEventListener("pointermove", (event) => {
    if (!event.buttons) return;
    slider.value = String((100 * event.offsetX) / slider.offsetWidth);
    split();
  });
  if (pair.querySelector("source")) slider.value = "25"; // what moves is the point
  split();
  pair.append(slider);
  pair.classList.add("sliding");
}

const slides = document.querySelector(".slides");
/** @type {NodeListOf<HTMLAnchorElement>} */
const links = document.querySelectorAll(".strip a");
for (const link of links) {
  /** @type {HTMLElement} */
  const slide = document.querySelector(link.hash);
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const firstSlide = /** @type {HTMLElement} */ (slides.firstElementChild);
    slides.scrollLeft = slide.offsetLeft - firstSlide.offsetLeft;
  });
  new IntersectionObserver(
    (entries) => {
      const isShown = entries.at(-1).intersectionRatio > 0.5;
      link.ariaCurrent = isShown ? "true" : null;
      /** @type {NodeListOf<HTMLMediaElement>} */
      const players = slide.querySelectorAll("video, audio");
      if (!isShown) for (const player of players) player.pause();
    },
    { root: slides, threshold: 0.5 },
  ).observe(slide);
}
