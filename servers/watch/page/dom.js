// Making elements. All that comes from a session goes in as text, never as markup.

export const byId = (id) => document.getElementById(id);

// Keys that begin with "on" are listeners, and the others attributes.
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) made.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) made.setAttribute(key, value);
  }
  fill(made, ...children);
  return made;
}

// Children that are null, false or empty are left out.
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter((child) => child || child === 0));
}

export const button = (label, onclick, attributes = {}) =>
  element("button", { type: "button", onclick, ...attributes }, label);

export const badge = (text, kind = text) => element("span", { class: "badge", "data-kind": kind }, text);

export const hint = (text) => element("p", { class: "hint" }, text);

export function table(headings, rows) {
  const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return element(
    "table",
    {},
    element("thead", {}, row("th", headings)),
    element("tbody", {}, rows.map((cells) => row("td", cells))),
  );
}

const LONGEST_HIGHLIGHTED = 20_000;
const GRAMMARS = { sh: "bash", shell: "bash", py: "python", python3: "python", ipython: "python" };

function tokenNodes(tokens) {
  return [tokens].flat().map((token) =>
    typeof token === "string"
      ? token
      : element("span", { class: `token-${token.type}` }, tokenNodes(token.content)),
  );
}

export function code(text, language) {
  const name = String(language).toLowerCase();
  const grammar = window.Prism.languages?.[GRAMMARS[name] ?? name];
  const isKnown = typeof grammar === "object" && text.length <= LONGEST_HIGHLIGHTED;
  const shown = text.trimEnd();
  return element("pre", { class: "code" }, isKnown ? tokenNodes(Prism.tokenize(shown, grammar)) : shown);
}

export function bytes(size) {
  if (typeof size !== "number") return "";
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  const amount = size / 1024 ** power;
  return `${amount.toFixed(power && amount < 10 ? 1 : 0)} ${units[power]}`;
}

export const duration = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

let messageTimer;

export function tell(text, isFailure = false) {
  const message = byId("message");
  message.textContent = text;
  message.classList.toggle("failure", isFailure);
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => (message.textContent = ""), isFailure ? 12_000 : 6000);
}

// For what a click does: a failure is shown.
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") tell(error.message, true);
  }
}

// Resolves to whether the person agreed.
export function askFor(title, verb, ...fields) {
  const finish = (answer) => (event) => {
    event.preventDefault();
    dialog.close(answer);
  };
  const form = element(
    "form",
    { onsubmit: finish("yes") },
    element("h2", {}, title),
    fields,
    element("p", { class: "actions" }, element("button", { class: "primary" }, verb), button("Cancel", finish(""))),
  );
  const dialog = element("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}

export function save(blob, name) {
  const url = URL.createObjectURL(blob);
  element("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
