// Elements are built, never parsed, so that a creator's text cannot become markup.

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

export const present = (children) => children.flat(Infinity).filter(Boolean);

export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");

export const note = (text, kind = "info") =>
  h("p", { class: `note ${kind}`, role: kind === "error" ? "alert" : "status" }, text);

export const labelled = (label, ...controls) => h("label", {}, h("span", {}, label), controls);

export const ticked = (label, box) => h("label", { class: "tick" }, box, h("span", {}, label));

// It is disabled while its action runs, and shows a failure under its row.
export function button(label, action, kind = "") {
  let failure;
  async function onclick() {
    failure?.remove();
    element.disabled = true;
    try {
      await action();
    } catch (error) {
      (element.closest(".row") ?? element).after((failure = note(sentence(error.message), "error")));
    } finally {
      element.disabled = false;
    }
  }
  const element = h("button", { type: "button", class: kind, onclick }, label);
  return element;
}

export function card(name, facts, picture, onclick) {
  const hue = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 0);
  const blank = h("span", { class: "cover blank", "aria-hidden": "true" }, [...name][0].toUpperCase());
  blank.style.background = `linear-gradient(140deg, hsl(${hue} 35% 38%), hsl(${hue + 40} 40% 22%))`;
  const onerror = (event) => event.target.replaceWith(blank);
  const cover = picture ? h("img", { class: "cover", src: picture, alt: "", loading: "lazy", onerror }) : blank;
  return h("button", { type: "button", class: "card", onclick }, cover, h("b", {}, name), h("small", {}, facts));
}
