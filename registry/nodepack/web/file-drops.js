// ComfyUI takes whatever is dropped on its page for the canvas.
// In the tab, a file goes to the box that it is dropped on.

const hasFiles = (event) => event.dataTransfer.types.includes("Files");

// A field's label and preview count as its box.
const pickerAt = ({ target }) =>
  (target.closest(".field") ?? target.closest("label"))?.querySelector("input[type=file]");

export function catchDrops(tab) {
  tab.addEventListener("dragover", (event) => {
    event.stopPropagation();
    if (!hasFiles(event)) return;
    event.preventDefault();
    event.dataTransfer.dropEffect = pickerAt(event) ? "copy" : "none";
    pickerAt(event)?.classList.add("drop-target");
  });
  tab.addEventListener("dragleave", (event) => pickerAt(event)?.classList.remove("drop-target"));
  tab.addEventListener("drop", (event) => {
    event.stopPropagation();
    if (!hasFiles(event)) return;
    event.preventDefault(); // or the browser would leave ComfyUI for the file
    const picker = pickerAt(event);
    if (picker) pick(picker, [...event.dataTransfer.files]);
  });
}

function pick(picker, files) {
  const chosen = new DataTransfer();
  for (const file of picker.multiple ? files : files.slice(0, 1)) chosen.items.add(file);
  picker.classList.remove("drop-target");
  picker.files = chosen.files;
  picker.dispatchEvent(new Event("change"));
}
