// Makes the page like a newer copy of itself, and leaves alone what the user is in the middle of.

/** Attributes that scripts or the user set, and the server knows nothing of. */
const OWN = { DETAILS: ["open"], FIELDSET: ["hidden", "disabled"], FORM: ["aria-busy"], g: ["transform"] };

/**
 * @param {Element} old
 * @param {Element} fresh
 */
export function morph(old, fresh) {
  if (old.hasAttribute("data-dirty")) return;
  const own = OWN[/** @type {keyof typeof OWN} */ (old.tagName)] ?? [];
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (own.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
  // A field that has ever been changed no longer follows its markup by itself.
  if (old instanceof HTMLFormElement && !isBeingUsed(old)) old.reset();
}

/** @param {HTMLFormElement} form */
function isBeingUsed(form) {
  const isOpenList = document.activeElement instanceof HTMLSelectElement && form.contains(document.activeElement);
  return form.hasAttribute("aria-busy") || form.hasAttribute("data-filter") || (isOpenList && !form.hasAttribute("data-auto"));
}

/**
 * @param {Element} parent
 * @param {Element} fresh
 */
function morphChildren(parent, fresh) {
  const spare = [...parent.childNodes].filter((node) => !(node instanceof Element && node.hasAttribute("data-kept")));
  const pairs = [...fresh.childNodes].map((node) => {
    const at = spare.findIndex((other) => key(other) === key(node));
    return { node, old: at < 0 ? null : spare.splice(at, 1)[0] };
  });
  // Those that go are taken out first, so that nothing with the focus has to be moved past them.
  spare.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const { node, old } of pairs) {
    if (old === next && old) next = old.nextSibling;
    else parent.insertBefore(old ?? node, next);
    if (old instanceof Element && node instanceof Element) morph(old, node);
    else if (old && old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  }
}

/**
 * Nodes with the same key are the same thing. What was typed into one form never moves to another.
 * @param {Node} node
 */
function key(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return [node.nodeName, node.getAttribute("id"), node.getAttribute("data-call"), node.classList[0]].join(" ");
}
