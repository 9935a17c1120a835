// Joins the page's events to the modules that act on them. Elements come and go as the page is
// refreshed, so every listener is on the document.

import { offerEntities, showWhatApplies } from "./fields.js";
import { send } from "./forms.js";
import * as graph from "./graph.js";
import { follow, leave, refresh } from "./live.js";

const TYPING_MS = 180;

let typing = 0;

/** @param {string} address */
function showInPlace(address) {
  history.replaceState(null, "", address);
  refresh();
}

/**
 * Filters live in the address.
 * @param {HTMLFormElement} form
 */
function applyFilters(form) {
  const given = [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value);
  showInPlace(given.length ? `?${new URLSearchParams(given)}` : location.pathname);
}

/** @param {Event} event */
function formOf(event) {
  return event.target instanceof Element ? event.target.closest("form") : null;
}

document.addEventListener("submit", (event) => {
  const form = formOf(event);
  if (!form?.matches("[data-call], [data-filter]")) return;
  event.preventDefault();
  if (form.dataset.call) send(form);
  else applyFilters(form);
});

document.addEventListener("input", (event) => {
  const [form, field] = [formOf(event), event.target];
  if (form?.matches("[data-filter]")) {
    clearTimeout(typing);
    typing = setTimeout(() => applyFilters(form), TYPING_MS);
    return;
  }
  form?.toggleAttribute("data-dirty", true);
  showWhatApplies();
  if (!(field instanceof HTMLInputElement)) return;
  if (field.dataset.as === "entity") offerEntities(field);
  if (field.type === "range") form?.querySelector("output")?.replaceChildren(field.value);
});

document.addEventListener("change", (event) => {
  const form = formOf(event);
  if (form?.matches("[data-auto]")) form.requestSubmit();
});

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a[data-stay], a[data-back]") : null;
  if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey) return;
  if ("back" in link.dataset && history.length < 2) return;
  event.preventDefault();
  if ("back" in link.dataset) history.back();
  else showInPlace(link.href);
});

document.addEventListener("keydown", (event) => {
  const target = event.target instanceof Element ? event.target : null;
  const search = document.querySelector("input[type=search]");
  const fold = target?.closest("details[open]");
  if (event.key === "/" && search instanceof HTMLElement && !target?.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  } else if (event.key === "Escape" && fold) {
    fold.removeAttribute("open");
    fold.querySelector("summary")?.focus();
  }
});

document.addEventListener("refreshed", () => {
  showWhatApplies();
  graph.draw();
});

if (document.getElementById("page")) {
  showWhatApplies();
  graph.attend();
  document.addEventListener("visibilitychange", follow);
  addEventListener("pageshow", follow);
  addEventListener("pagehide", leave);
}
