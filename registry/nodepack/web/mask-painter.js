// A dialog in which a mask is painted over a picture, by mouse, pen or finger. It imports nothing, so any page can use it.
// It gives back only the mask. A canvas would lose the picture's colours wherever it is transparent.

const PAINT = [255, 0, 128];
const SMALLEST_BRUSH = 1; // each in hundredths of the picture's longer side
const USUAL_BRUSH = 6;
const LARGEST_BRUSH = 30;

/** @typedef {{ x: number, y: number }} Point */
/** @typedef {{ width: number, erases: boolean, points: Point[] }} Stroke */

/**
 * @param {Element} parent
 * @param {{ title: string, picture: Blob, mask: Blob | null }} start `mask` is white where it is painted already.
 * @param {(mask: Blob) => Promise<void>} save Gets a PNG in which white is what changes. If it fails, the dialog stays.
 * @param {(text: string) => string} t Translates a text.
 * @returns {Promise<void>} Once the dialog has closed.
 */
export async function paintMask(parent, { title, picture, mask }, save, t) {
  const backdrop = element("img", { src: URL.createObjectURL(picture), alt: "", draggable: false });
  await backdrop.decode();
  const canvas = element("canvas", { width: backdrop.naturalWidth, height: backdrop.naturalHeight });
  const painting = new Painting(canvas, mask && (await createImageBitmap(mask)));
  let erases = false;

  const size = element("input", { type: "range", min: SMALLEST_BRUSH, max: LARGEST_BRUSH, value: USUAL_BRUSH });
  const outline = element("span", { className: "brush", hidden: true });
  const advice = t("Paint over what should change.");
  const hint = element("small", { role: "status" }, advice);
  const brush = button(t("Brush"), () => chooseTool(false));
  const eraser = button(t("Eraser"), () => chooseTool(true));
  const done = button(t("Use the mask"), finish);
  done.className = "primary";
  const dialog = element(
    "dialog",
    { className: "painter", ariaLabel: title },
    element("header", {}, element("h2", {}, title), hint),
    element("div", { className: "sheet" }, backdrop, canvas, outline),
    element("label", {}, element("span", {}, t("Brush size")), size),
    row(
      brush,
      eraser,
      button(t("Undo"), () => painting.undo()),
      button(t("Clear"), () => painting.clear()),
    ),
    row(
      button(t("Cancel"), () => dialog.close()),
      done,
    ),
  );
  dialog.style.setProperty("--shape", String(canvas.width / canvas.height));

  function chooseTool(isEraser) {
    erases = isEraser;
    brush.ariaPressed = String(!isEraser);
    eraser.ariaPressed = String(isEraser);
  }
  const brushWidth = () => (Math.max(canvas.width, canvas.height) * size.valueAsNumber) / 100;
  /** @param {Point} point */
  function showOutline({ x, y }) {
    outline.hidden = false;
    outline.style.left = `${(100 * x) / canvas.width}%`;
    outline.style.top = `${(100 * y) / canvas.height}%`;
    outline.style.width = `${(100 * brushWidth()) / canvas.width}%`;
  }
  async function finish() {
    if (painting.isBlank()) {
      hint.textContent = t("Nothing is painted yet.");
      return;
    }
    done.disabled = true;
    try {
      if (painting.isChanged()) await save(await painting.asMask());
      dialog.close();
    } catch (error) {
      hint.textContent = error.message;
    }
    done.disabled = false;
  }

  followPointer(canvas, {
    start(point) {
      hint.textContent = advice;
      painting.start({ width: brushWidth(), erases, points: [point] });
    },
    draw: (point) => painting.extend(point),
    hover: showOutline,
  });
  canvas.onpointerleave = () => (outline.hidden = true);
  size.oninput = () => showOutline({ x: canvas.width / 2, y: canvas.height / 2 });
  dialog.onkeydown = (event) => {
    event.stopPropagation(); // the page's own shortcuts are not meant
    if (!event.ctrlKey && !event.metaKey) return;
    size.focus(); // a page with an undo of its own leaves Ctrl+Z alone only in an input
    if (event.code !== "KeyZ" || event.shiftKey) return;
    event.preventDefault();
    painting.undo();
  };
  chooseTool(false);

  parent.append(dialog);
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  URL.revokeObjectURL(backdrop.src);
}

/**
 * Tells of one pointer at a time, in the canvas's own pixels. A second finger or a resting palm paints nothing.
 * @param {HTMLCanvasElement} canvas
 * @param {Record<"start" | "draw" | "hover", (point: Point) => void>} on
 */
function followPointer(canvas, on) {
  let pressed = null;
  function pointOf({ clientX, clientY }) {
    const box = canvas.getBoundingClientRect();
    return {
      x: ((clientX - box.left) * canvas.width) / box.width,
      y: ((clientY - box.top) * canvas.height) / box.height,
    };
  }
  canvas.onpointerdown = (event) => {
    if (pressed !== null || event.button !== 0) return;
    pressed = event.pointerId;
    canvas.setPointerCapture(pressed);
    on.start(pointOf(event));
  };
  canvas.onpointermove = (event) => {
    on.hover(pointOf(event));
    if (event.pointerId === pressed) on.draw(pointOf(event));
  };
  function release(event) {
    if (event.pointerId === pressed) pressed = null;
  }
  canvas.onpointerup = release;
  canvas.onpointercancel = release;
}

// A Painting keeps strokes and not pixels, so that any number of them can be undone.
class Painting {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {ImageBitmap | null} mask
   */
  constructor(canvas, mask) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d", { willReadFrequently: true });
    /** @type {Stroke[]} */
    this.strokes = [];
    if (mask) this.context.drawImage(mask, 0, 0, canvas.width, canvas.height);
    this.initial = this.pixels();
    const { data } = this.initial;
    for (let at = 0; at < data.length; at += 4) {
      data[at + 3] = data[at]; // the whiter, the more paint
      [data[at], data[at + 1], data[at + 2]] = PAINT;
    }
    this.redraw();
  }

  /** @param {Stroke} stroke */
  start(stroke) {
    this.strokes.push(stroke);
    this.drawSegment(stroke, 0);
  }

  /** @param {Point} point */
  extend(point) {
    const stroke = this.strokes.at(-1);
    if (!stroke) return; // it was undone under the pointer
    stroke.points.push(point);
    this.drawSegment(stroke, stroke.points.length - 1);
  }

  clear() {
    const { width, height } = this.canvas;
    this.start({ width: 2 * (width + height), erases: true, points: [{ x: 0, y: 0 }] });
  }

  undo() {
    this.strokes.pop();
    this.redraw();
  }

  isChanged() {
    return this.strokes.length > 0;
  }

  isBlank() {
    return !this.pixels().data.some((value, at) => at % 4 === 3 && value > 0);
  }

  /** @returns {Promise<Blob>} */
  asMask() {
    const { width, height } = this.canvas;
    const mask = element("canvas", { width, height });
    const context = mask.getContext("2d");
    context.drawImage(this.canvas, 0, 0);
    context.globalCompositeOperation = "source-in";
    context.fillStyle = "white";
    context.fillRect(0, 0, width, height);
    context.globalCompositeOperation = "destination-over";
    context.fillStyle = "black";
    context.fillRect(0, 0, width, height);
    return new Promise((resolve) => mask.toBlob(resolve, "image/png"));
  }

  pixels() {
    return this.context.getImageData(0, 0, this.canvas.width, this.canvas.height);
  }

  redraw() {
    this.context.putImageData(this.initial, 0, 0);
    for (const stroke of this.strokes) {
      for (const index of stroke.points.keys()) this.drawSegment(stroke, index);
    }
  }

  /**
   * Draws a stroke from its previous point to the one at `index`.
   * @param {Stroke} stroke
   * @param {number} index
   */
  drawSegment({ width, erases, points }, index) {
    const { context } = this;
    const from = points[Math.max(index - 1, 0)];
    const to = points[index];
    context.globalCompositeOperation = erases ? "destination-out" : "source-over";
    context.strokeStyle = `rgb(${PAINT})`;
    context.lineWidth = width;
    context.lineCap = "round";
    context.beginPath();
    context.moveTo(from.x, from.y);
    context.lineTo(to.x + 0.01, to.y); // some browsers draw no dot for a line of no length
    context.stroke();
  }
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const button = (label, onclick) => element("button", { type: "button", onclick }, label);
const row = (...buttons) => element("div", { className: "row" }, ...buttons);
