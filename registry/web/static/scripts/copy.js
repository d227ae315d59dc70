// The Copy button beside a command.
/** @type {NodeListOf<HTMLElement>} */
const buttons = document.querySelectorAll("[data-copy]");
for (const button of buttons) {
  const code = button.previousElementSibling;
  const label = button.textContent;
  button.hidden = false;
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(code);
    // There is no clipboard on plain HTTP, where the selection has to do.
    const copied = await navigator.clipboard?.writeText(code.textContent).then(
      () => true,
      () => false,
    );
    button.textContent = copied ? button.dataset.copied : button.dataset.selected;
    setTimeout(() => (button.textContent = label), 2000);
  });
}
