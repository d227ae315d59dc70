// A card gets its picture when it is near the screen, and moves while it is in view.
const calm = matchMedia("(prefers-reduced-motion: reduce)");
let mostClips = 4; // until the visitor scrolls, which keeps the first screen light

const near = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) if (isIntersecting) target.classList.add("near");
  },
  { rootMargin: "200px" },
);

const inView = new IntersectionObserver(
  (entries) => {
    for (const { target, intersectionRatio } of entries) {
      if (intersectionRatio >= 0.7 && !calm.matches && !navigator.connection?.saveData) play(target);
      else target.querySelector("video")?.remove();
    }
  },
  { threshold: 0.7 },
);

function play(cover) {
  if (cover.querySelector("video") || document.querySelectorAll(".cover video").length >= mostClips) return;
  // Until it has a frame, or if it cannot be played, the still shows through.
  const video = Object.assign(document.createElement("video"), { muted: true, loop: true, playsInline: true });
  Object.assign(video, { src: cover.dataset.clip, ariaHidden: "true" });
  cover.firstElementChild.after(video);
  video.play().catch(() => video.remove());
}

function watch() {
  inView.disconnect();
  for (const card of document.querySelectorAll(".card")) near.observe(card);
  for (const cover of document.querySelectorAll("[data-clip]")) inView.observe(cover);
}

watch();
addEventListener(
  "scroll",
  () => {
    mostClips = Infinity;
    watch();
  },
  { once: true },
);
calm.addEventListener("change", watch);
for (const grid of document.querySelectorAll(".grid")) new MutationObserver(watch).observe(grid, { childList: true });
