// Where the user is. A place is a view's name and plain data, so it outlives a reload.
// A view is an async function of that data and `here`, and returns elements. It keeps no state of its own.

import { codeForm } from "./access-code.js";
import { remembered } from "./browser-storage.js";
import { fill, h, muted, note, sentence } from "./dom.js";
import { t } from "./language.js";
import { clearNotices } from "./notices.js";
import { backLink, button } from "./widgets.js";

const keyOf = (element) =>
  element.dataset.key ?? element.ariaLabel ?? (element.matches("button, summary") ? element.textContent : null);

// Every run has a section of the same title.
const foldKey = (details) => `${details.closest(".run")?.dataset.run}/${details.querySelector("summary").textContent}`;

const placeKey = (place) => JSON.stringify([place.view, place.params ?? {}]);

// `sections` has the views of each, by name. The first is its start.
export function createNavigation(sections, onmove) {
  const { data: state, save } = remembered("place");
  const views = Object.assign({}, ...Object.values(sections));
  const sectionOf = (view) => Object.keys(sections).find((name) => view in sections[name]);
  const left = new Map(); // how each place was scrolled, and what had the focus
  const body = h("div", { class: "view", tabindex: -1, onscroll: noteSpot, onfocusin: noteSpot });
  const unfolded = new Set(); // the open sections of the view, which stay open when it is drawn again
  let shown, leaving;
  let drawnView; // which view, and of which app, `unfolded` is about
  let lastWorking; // the last place that opened without an error
  let height = 0;

  // A closed sidebar forgets how it was scrolled, and a notice above would push the content down.
  new ResizeObserver(() => {
    if (!height) body.scrollTop = left.get(shown)?.top ?? 0;
    else if (body.scrollTop) body.scrollTop += height - body.clientHeight;
    height = body.clientHeight;
  }).observe(body);

  function noteSpot() {
    if (!height || !body.isConnected || body.ariaBusy === "true") return;
    const focus = body.contains(document.activeElement) ? keyOf(document.activeElement) : left.get(shown)?.focus;
    left.set(shown, { top: body.scrollTop, focus });
  }

  /** @type {(place: Place, content: Content) => void} */
  function draw(place, content) {
    for (const details of body.querySelectorAll("details")) {
      if (details.open) unfolded.add(foldKey(details));
      else unfolded.delete(foldKey(details));
    }
    const view = `${place.view}/${place.params?.id}`;
    if (view !== drawnView) unfolded.clear();
    drawnView = view;
    fill(body, content);
    for (const details of body.querySelectorAll("details")) details.open ||= unfolded.has(foldKey(details));
  }

  /** @type {(place: Place, returning: boolean) => Promise<void>} */
  async function show(place, returning) {
    noteSpot();
    let hadFocus = body.contains(document.activeElement);
    let caret = null;
    const sameView = state.last?.[state.section]?.view === place.view;
    const key = placeKey(place);
    const spot = (returning && left.get(key)) || { top: 0, focus: sameView && left.get(shown)?.focus };
    leaving?.abort();
    leaving = new AbortController();
    const { signal } = leaving;
    state.section = sectionOf(place.view);
    state.last = { ...state.last, [state.section]: place };
    save();
    onmove(state.section, place);
    body.ariaBusy = "true";
    // The user may go on in the old drawing of a view until it is replaced.
    function replaceWith(content) {
      const active = /** @type {HTMLInputElement} */ (document.activeElement);
      if (sameView && active !== body && body.contains(active)) {
        hadFocus = true;
        spot.focus = keyOf(active);
        caret = active.selectionStart ?? null;
      }
      draw(place, content);
    }
    const waiting = setTimeout(() => signal.aborted || replaceWith(muted(t("Loading…"))), 700);
    const here = placeOf(place, signal, returning);
    let content;
    try {
      content = await views[place.view](place.params ?? {}, here);
      if (!signal.aborted) lastWorking = place;
    } catch (error) {
      content = signal.aborted ? [] : errorScreen(error, place, here);
    }
    clearTimeout(waiting);
    if (signal.aborted) return;
    replaceWith(content);
    body.scrollTop = spot.top;
    if (hadFocus && (body.contains(document.activeElement) || document.activeElement === document.body)) {
      /** @type {NodeListOf<HTMLElement>} */
      const controls = body.querySelectorAll("button, input, select, summary");
      const again = [...controls].find((one) => spot.focus && keyOf(one) === spot.focus);
      (again ?? body).focus({ preventScroll: true });
      if (caret !== null && again instanceof HTMLInputElement) again.setSelectionRange(caret, caret);
    }
    shown = key;
    body.ariaBusy = "false";
  }

  function errorScreen(error, place, here) {
    const exit = [lastWorking, start(state.section)].find((other) => other && placeKey(other) !== placeKey(place));
    const back = exit && backLink(here, exit.view, exit.params);
    if (error.needsCode) return [back, codeForm(here.reload)];
    return [back, note(sentence(error.message), "error"), button(t("Try again"), here.reload)];
  }

  /**
   * An action that ends after its view was left does not pull the user back.
   * But a press or a choice in a view that is still shown, while the next one loads, is the user's latest wish.
   * @returns {Here}
   */
  function placeOf(place, signal, returning) {
    const move = (isReturn) => async (view, params) => {
      if (signal.aborted && !isAnsweringUser()) return;
      clearNotices();
      await show({ view, params }, isReturn);
    };
    const reload = async () => signal.aborted || show(place, true);
    const anywhere = (view, params) => show({ view, params }, false); // for a notice's button, which outlasts its view
    return { signal, returning, go: move(false), back: move(true), reload, anywhere };
  }

  function isAnsweringUser() {
    const { event } = window;
    return ["click", "change", "submit"].includes(event?.type) && event.composedPath().includes(body);
  }

  const start = (section) => ({ view: Object.keys(sections[section])[0] });
  const lastIn = (section) => (state.last?.[section]?.view in views ? state.last[section] : start(section));
  return {
    body,
    show,
    leave: () => leaving?.abort(),
    resume: () => show(lastIn(state.section in sections ? state.section : Object.keys(sections)[0]), true),
    // Another section opens where it was left, and the present one at its start.
    open(section) {
      clearNotices();
      return section === state.section ? show(start(section), false) : show(lastIn(section), true);
    },
  };
}
