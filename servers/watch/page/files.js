// The work directory: a list, a preview, and copies in both directions.

import { askFor, attempt, button, bytes, code, element, fill, hint, save, table, tell } from "./dom.js";
import { framed } from "./outputs.js";
import { inLulls } from "./session.js";

const MOST_LISTED = 300;
const LARGEST_PREVIEWED = 16 * 2 ** 20;
const TEXT_PREVIEWED = 100_000;
const ROWS_PREVIEWED = 100;
const IMAGES = ["png", "jpg", "jpeg", "gif", "webp"];

// The separator is whichever the first line has most of.
function parseTable(text) {
  const firstLine = text.split("\n", 1)[0];
  const [separator] = [",", ";", "\t"].sort((a, b) => firstLine.split(b).length - firstLine.split(a).length);
  const field = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\r\n]*))(${separator}|\r\n?|\n|$)`, "gy");
  const rows = [[]];
  for (const [, quoted, bare, end] of text.trimEnd().matchAll(field)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? bare);
    if (!end || (end !== separator && rows.length > ROWS_PREVIEWED)) break;
    if (end !== separator) rows.push([]);
  }
  return rows;
}

// NULL for what is not text.
async function textOf(blob) {
  const data = new Uint8Array(await blob.arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[data.subarray(0, 2).join()];
  if (encoding) return new TextDecoder(encoding).decode(data);
  if (data.includes(0)) return null;
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(data, { stream: true });
  } catch {
    return new TextDecoder("windows-1252").decode(data);
  }
}

async function previewOf(path, blob) {
  const ending = path.split(".").at(-1).toLowerCase();
  if (IMAGES.includes(ending)) {
    const src = URL.createObjectURL(blob);
    return element("img", { src, alt: path, onload: () => URL.revokeObjectURL(src) });
  }
  if (["html", "htm", "svg"].includes(ending)) return framed(await blob.text());
  const text = await textOf(blob.slice(0, TEXT_PREVIEWED));
  if (text === null) return hint("This file is not text or an image. Download it to open it.");
  const cut = hint("This is only the start of the file.");
  if (!["csv", "tsv"].includes(ending)) return [code(text, ending), blob.size > TEXT_PREVIEWED && cut];
  const [headings, ...rows] = parseTable(text);
  return [table(headings, rows), (rows.length >= ROWS_PREVIEWED || blob.size > TEXT_PREVIEWED) && cut];
}

export class FilesView {
  #files = [];
  #isComplete = true;
  #filter = element("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput: () => this.#list() });
  #listing = element("div", {}, hint("The files are listed when the session is free."));
  #detail = element("div", { class: "detail" }, hint("Choose a file to look at it."));

  constructor(session, panel) {
    this.session = session;
    const chooser = element("input", { type: "file", multiple: "", hidden: "" });
    chooser.onchange = () => attempt(() => this.#upload([...chooser.files])).then(() => (chooser.value = ""));
    const bar = element("div", { class: "bar" }, this.#filter, button("Upload", () => chooser.click()), chooser);
    fill(panel, element("div", { class: "listing" }, bar, this.#listing), this.#detail);
    this.update = inLulls(session, () => this.#read());
  }

  async #read() {
    const { files, complete } = await this.session.ask("files");
    [this.#files, this.#isComplete] = [files.filter((file) => file.type === "file"), complete];
    this.#list();
  }

  #list() {
    const wanted = this.#filter.value.toLowerCase();
    const files = this.#files.filter((file) => file.path.toLowerCase().includes(wanted));
    const rows = files.slice(0, MOST_LISTED).map((file) => [
      button(file.path, () => attempt(() => this.#preview(file)), { class: "link" }),
      bytes(file.size),
    ]);
    fill(
      this.#listing,
      rows.length ? table(["File", "Size"], rows) : hint("There are no files."),
      files.length > MOST_LISTED && hint(`${files.length - MOST_LISTED} more are found by the filter.`),
      this.#isComplete === false && hint("The work directory has more files than can be listed."),
    );
  }

  async #fetch(path) {
    return (await this.session.send("download", { path })).blob();
  }

  async #preview({ path, size }) {
    const download = () => attempt(async () => save(await this.#fetch(path), path.split("/").at(-1)));
    const isSmall = size <= LARGEST_PREVIEWED;
    const body = element("div", { class: "preview" }, hint(isSmall ? "Waiting for the session…" : "This file is too large to preview."));
    const actions = element("span", { class: "actions" }, button("Download", download));
    const head = element("div", { class: "bar" }, element("h3", {}, path), element("span", { class: "time" }, bytes(size)), actions);
    fill(this.#detail, element("article", {}, head, body));
    if (isSmall) fill(body, await previewOf(path, await this.#fetch(path)));
  }

  // The list may be old, or cut short. A listing of what is not there fails.
  async #has(path) {
    try {
      return (await this.session.ask("files", {}, path)).files.length > 0;
    } catch (error) {
      if (error.status === 400) return false;
      throw error;
    }
  }

  async #upload(files) {
    for (const file of files) {
      if ((await this.#has(file.name)) && !(await askFor(`Replace ${file.name}?`, "Replace"))) continue;
      await this.session.act("upload", { path: file.name }, file);
      tell(`Uploaded ${file.name}.`);
    }
  }
}
