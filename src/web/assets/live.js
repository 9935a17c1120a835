// Keeps the page up to date: the hub says that something has changed, and the page asks for itself again.

import { morph } from "./morph.js";

/** The hub says something every ten seconds, so this much silence is a lost connection. */
const SILENCE_MS = 25_000;
const RETRY_MS = 2_000;

/** A page that is slow to make is asked for less often. */
const PAUSE_FACTOR = 4;

/** @type {EventSource | undefined} */
let changes;
let watchdog = 0;
let latest = 0;
let isRefreshing = false;
let isStale = false;

/** @param {boolean} isLost */
function showLost(isLost) {
  document.getElementById("offline")?.toggleAttribute("hidden", !isLost);
}

/** Of two that overlap, only the later one counts. */
export async function refresh() {
  const own = ++latest;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(SILENCE_MS) });
    if (reply.redirected) return location.assign(reply.url);
    const copy = new DOMParser().parseFromString(await reply.text(), "text/html");
    const [old, fresh] = [document, copy].map((page) => page.getElementById("page"));
    if (own !== latest || !old) return;
    showLost(!fresh);
    if (!fresh) return;
    document.title = copy.title;
    morph(old, fresh);
    document.dispatchEvent(new Event("refreshed"));
  } catch {
    showLost(true);
  }
}

async function catchUp() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale) {
    isStale = false;
    const began = performance.now();
    await refresh();
    await new Promise((resume) => setTimeout(resume, PAUSE_FACTOR * (performance.now() - began)));
  }
  isRefreshing = false;
}

/**
 * @param {number} delay
 * @param {() => void} action
 */
function expect(delay, action) {
  clearTimeout(watchdog);
  watchdog = setTimeout(action, delay);
}

function lose() {
  changes?.close();
  showLost(true);
  // If the session has ended, this leads to the sign-in page.
  expect(RETRY_MS, () => refresh().then(follow));
}

/** A browser has few connections for each host, so a tab that is hidden gives its own up. */
export function follow() {
  changes?.close();
  clearTimeout(watchdog);
  if (document.hidden) return;
  changes = new EventSource("/knowledge/changes");
  expect(SILENCE_MS, lose);
  changes.onerror = lose;
  changes.onmessage = () => {
    expect(SILENCE_MS, lose);
    catchUp();
  };
}

export function leave() {
  changes?.close();
  clearTimeout(watchdog);
}
