// A form's fields as the JSON of a request.
//
// A name with dots is a path. `data-as` says how the text is read. A blank field is left out, unless
// `data-blank` makes it `null` or `text`. One with `data-changed` is sent only if it was changed.

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Field */

/**
 * Entities whose name has these words.
 * @param {string} words
 * @returns {Promise<{id: string, name: string, kind: string}[]>}
 */
async function entitiesNamed(words) {
  const reply = await fetch(`/api/v1/entities?limit=20&q=${encodeURIComponent(words)}`);
  return (await reply.json()).items ?? [];
}

/** @param {string} text Such as "Ana (e4a1b2c)", or only a name. */
async function entityId(text) {
  const chosen = /\((e[0-9a-f]+)\)$/.exec(text);
  if (chosen) return chosen[1];
  const same = (await entitiesNamed(text)).filter(({ name }) => name.toLowerCase() === text.toLowerCase());
  if (same.length === 1) return same[0].id;
  throw new Error(same.length ? `Several are called “${text}”; choose one from the list.` : `Nothing is called “${text}”.`);
}

/** @param {HTMLInputElement} input */
export async function offerEntities(input) {
  const typed = input.value;
  const found = await entitiesNamed(typed).catch(() => []);
  if (typed !== input.value) return;
  const list = document.getElementById("entities") ?? document.body.appendChild(document.createElement("datalist"));
  list.id = "entities";
  list.replaceChildren(...found.map(({ id, name, kind }) => new Option(kind, `${name} (${id})`)));
}

/** @type {Record<string, (text: string) => unknown>} */
const READINGS = {
  number: Number,
  entity: entityId,
  word: (text) => text.replace(/\s+/g, "_"),
  lines: (text) => text.split("\n").map((line) => line.trim()).filter(Boolean),
  day: (text) => new Date(`${text}T00:00`).toISOString(),
  json: (text) => {
    try {
      return JSON.parse(text);
    } catch {
      return text;
    }
  },
};

/** @param {Field} field */
function isChanged(field) {
  if (!(field instanceof HTMLSelectElement)) return field.value !== field.defaultValue;
  return field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
}

/**
 * @param {Field} field
 * @param {unknown} soFar What other fields of the same name have given.
 */
async function valueOf(field, soFar) {
  const { as = "", blank } = field.dataset;
  if (as === "many") return field.matches(":checked") ? [...(Array.isArray(soFar) ? soFar : []), field.value] : soFar;
  if ("changed" in field.dataset && !isChanged(field)) return undefined;
  const text = as === "exact" ? field.value : field.value.trim();
  if (text === "") return { null: null, text }[blank ?? ""];
  return READINGS[as] ? READINGS[as](text) : text;
}

/** @param {HTMLFormElement} form */
export async function bodyOf(form) {
  const body = JSON.parse(form.dataset.body ?? "{}");
  for (const field of /** @type {NodeListOf<Field>} */ (form.querySelectorAll("[name]:enabled"))) {
    const [first, ...rest] = field.name.split(".");
    const [holder, name] = rest.length ? [(body[first] ??= {}), rest.join(".")] : [body, first];
    holder[name] = await valueOf(field, holder[name]);
  }
  return body;
}

/** A fieldset with `data-if="name=one,other"` is there only while that field has one of those values. */
export function showWhatApplies() {
  for (const set of /** @type {NodeListOf<HTMLFieldSetElement>} */ (document.querySelectorAll("fieldset[data-if]"))) {
    const [name, values] = (set.dataset.if ?? "").split("=");
    const field = /** @type {Field | null | undefined} */ (set.form?.querySelector(`[name="${name}"]`));
    set.hidden = set.disabled = !values.split(",").includes(field?.value ?? "");
  }
}
