// Sends a form that has `data-call="METHOD /route"` to the API.
//
// `data-confirm` is asked first. Afterwards `data-then` is gone to, `data-done` is said, or the field of
// the answer that `data-secret` names is shown. A failure shows its reason, and what was typed stays.

import { bodyOf } from "./fields.js";
import { refresh } from "./live.js";

const TOAST_MS = 4_000;

/** A device has so long to report what it was set to, before its control goes back to what is known. */
const SETTLE_MS = 700;

let toastTimer = 0;

/** @param {string} text */
function toast(text) {
  const box = document.getElementById("toast");
  if (!box) return;
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), TOAST_MS);
}

/**
 * Adds a line to a form that outlasts the page's refreshing.
 * @param {HTMLFormElement} form
 * @param {string} className
 * @param {(string | Node)[]} content
 */
function tell(form, className, ...content) {
  const line = Object.assign(document.createElement("p"), { className, role: "alert" });
  line.toggleAttribute("data-kept", true);
  line.append(...content);
  form.append(line);
}

/**
 * @param {string} call
 * @param {unknown} body
 */
async function request(call, body) {
  const [method, route] = call.split(" ");
  const url = route.startsWith("/knowledge/") ? route : `/api/v1${route}`;
  const reply = await fetch(url, { method, headers: { "Cairn-Channel": "web" }, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The hub cannot be reached. Try again when it is back.");
  });
  const answer = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(answer.detail ?? `The hub answered ${reply.status}.`);
  return { answer, isWaiting: reply.status === 202 };
}

/** @param {HTMLFormElement} form */
export async function send(form) {
  const { call = "", confirm: question, then, done, secret, auto } = form.dataset;
  if ((form.ariaBusy && auto === undefined) || (question && !confirm(question))) return;
  form.querySelectorAll("[data-kept]").forEach((line) => line.remove());
  form.ariaBusy = "true";
  try {
    const { answer, isWaiting } = await request(call, await bodyOf(form));
    if (then) return location.assign(then);
    if (isWaiting || done) toast(isWaiting ? "It waits for an owner, as a suggestion." : (done ?? ""));
    if (secret) {
      const code = Object.assign(document.createElement("code"), { textContent: answer[secret] });
      tell(form, "notice secret", "Copy it now, as it is shown only this once: ", code);
    } else if (!call.endsWith("/actions")) {
      fold(form);
    }
    if (auto !== undefined) await new Promise((resume) => setTimeout(resume, SETTLE_MS));
    form.removeAttribute("data-dirty");
  } catch (error) {
    tell(form, "problem", error instanceof Error ? error.message : String(error));
    // A slider must not go on showing what did not happen. Typed text stays.
    if (auto !== undefined && !form.querySelector("input[type=text]")) form.removeAttribute("data-dirty");
  } finally {
    form.ariaBusy = null;
  }
  await refresh();
}

/** @param {HTMLFormElement} form */
function fold(form) {
  const details = form.parentElement;
  if (!(details instanceof HTMLDetailsElement)) return;
  details.open = false;
  details.querySelector("summary")?.focus();
}
