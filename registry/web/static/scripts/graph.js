// Moves and zooms the readable part of the graph, and frames that part on the map.
const pan = document.getElementById("pan");
const map = document.getElementById("map");
const frame = document.getElementById("frame");
const zoom = document.getElementById("zoom");
const picture = pan.querySelector("img");
const [width, height] = ["width", "height"].map((name) => Number(picture.getAttribute(name)));
const READABLE = 0.7; // the smallest scale at which a node's text can be read
const LARGEST = 1.5;
const STEP = 1.4;
let scale = 1;

const fitting = (box) => Math.min(box.clientWidth / width, box.clientHeight / height);
const smallest = () => Math.min(fitting(pan), 1);

function show({ x, y }, wanted = scale) {
  scale = Math.min(Math.max(wanted, smallest()), LARGEST);
  Object.assign(picture.style, { width: `${width * scale}px`, height: `${height * scale}px` });
  pan.scrollTo(x * scale - pan.clientWidth / 2, y * scale - pan.clientHeight / 2);
  zoom.firstElementChild.ariaDisabled = String(scale === smallest());
  zoom.lastElementChild.ariaDisabled = String(scale === LARGEST);
  drawFrame();
}

const showReadably = (point) => show(point, Math.max(scale, READABLE));

// In the graph's own units.
function visible() {
  const wide = Math.min(pan.clientWidth / scale, width);
  const high = Math.min(pan.clientHeight / scale, height);
  return { x: pan.scrollLeft / scale, y: pan.scrollTop / scale, wide, high };
}

// The graph lies in the middle of the map, as large as fits.
function onMap() {
  const ratio = fitting(map);
  return { ratio, left: (map.clientWidth - width * ratio) / 2, top: (map.clientHeight - height * ratio) / 2 };
}

function drawFrame() {
  const { x, y, wide, high } = visible();
  const { ratio, left, top } = onMap();
  const box = { left: left + x * ratio, top: top + y * ratio, width: wide * ratio, height: high * ratio };
  for (const [name, pixels] of Object.entries(box)) frame.style[name] = `${pixels}px`;
}

function followPointer(event) {
  if (event.buttons !== 1) return;
  const { ratio, left, top } = onMap();
  const box = map.getBoundingClientRect();
  showReadably({ x: (event.clientX - box.x - left) / ratio, y: (event.clientY - box.y - top) / ratio });
}

map.addEventListener("pointerdown", followPointer);
map.addEventListener("pointermove", followPointer);
pan.addEventListener("scroll", drawFrame);
addEventListener("resize", drawFrame);
// A finger scrolls by itself.
picture.addEventListener("pointermove", ({ pointerType, buttons, movementX, movementY }) => {
  if (pointerType === "mouse" && buttons === 1) pan.scrollBy(-movementX, -movementY);
});

for (const button of zoom.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    const { x, y, wide, high } = visible();
    show({ x: x + wide / 2, y: y + high / 2 }, scale * STEP ** Number(button.dataset.by));
  });
}

/** @param {HTMLElement} node */
const pointOf = (node) => ({ x: Number(node.dataset.x), y: Number(node.dataset.y) });

/** @type {NodeListOf<HTMLElement>} */
const nodes = document.querySelectorAll("[data-x]");
for (const node of nodes) {
  node.addEventListener("click", (event) => {
    event.preventDefault();
    showReadably(pointOf(node));
    pan.focus({ preventScroll: true });
    pan.scrollIntoView({ block: "nearest" });
  });
}

// It opens where the most nodes of the root graph are in view.
function busiest() {
  const rootNodes = [...nodes].filter((node) => node.closest(".nodes:first-child"));
  const points = rootNodes.map(pointOf);
  const reachX = pan.clientWidth / READABLE / 2;
  const reachY = pan.clientHeight / READABLE / 2;
  const around = (a) => points.filter((b) => Math.abs(a.x - b.x) < reachX && Math.abs(a.y - b.y) < reachY);
  const most = points.map(around).reduce((best, group) => (group.length > best.length ? group : best), []);
  const middle = (values) => (Math.min(...values) + Math.max(...values)) / 2 || 0;
  return { x: middle(most.map(({ x }) => x)), y: middle(most.map(({ y }) => y)) };
}

frame.hidden = false;
zoom.hidden = false;
show(busiest(), Math.max(smallest(), READABLE));
