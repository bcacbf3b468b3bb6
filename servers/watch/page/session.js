// What the page knows of one session, and what it can do there.

import { pause, request } from "./api.js";
import { askFor, attempt, element, hint, save, tell } from "./dom.js";

const LOOK_INTERVAL = 400;
// At this many entries a second nobody could read along, so the page leaves the processor to the blocks.
const RUSH = 10;
const SLOW_INTERVAL = 2500;
// The steps that the page shows at first.
export const PAGE = 25;
// A question that takes a turn in the queue waits for such a lull, so as to delay no block.
const LULL = 700;

export class Session {
  // Outlines of the record's entries, oldest first, and the places among them of steps.
  entries = [];
  places = new Map();
  // The present step and those that led to it.
  lineage = new Set();
  epoch = 0;
  step = 0;
  running = null;
  held = null;
  hold = false;
  problem = null;
  // Counts what may have changed the variables or the files.
  revision = 0;
  isInRush = false;
  status = {};

  #changedAt = 0;
  #lookedAt = 0;
  #isCatchingUp = true;
  #live = {};
  #picture = "";
  #stop = new AbortController();
  #wake = () => {};

  constructor(id, onChange) {
    this.id = id;
    this.onChange = onChange;
    this.#follow();
  }

  close() {
    this.#stop.abort();
  }

  get isInLull() {
    return !this.running && this.status.status !== "saved" && !this.problem &&
      performance.now() - this.#changedAt > LULL;
  }

  send(action, fields = {}, body = "") {
    return request(action, { session: this.id, ...fields }, body);
  }

  // For questions, which are dropped when the page turns to another session.
  async ask(action, fields = {}, body = "") {
    return (await request(action, { session: this.id, ...fields }, body, this.#stop.signal)).json();
  }

  async act(action, fields = {}, body = "") {
    setTimeout(() => this.#wake(), 50);
    try {
      return await (await this.send(action, fields, body)).json();
    } finally {
      this.revision++;
      this.#wake();
    }
  }

  entry(number) {
    return this.ask("entry", { epoch: this.epoch, number });
  }

  async #follow() {
    for (let hasActed = false; !this.#stop.signal.aborted; ) {
      const acted = new Promise((resolve) => (this.#wake = () => resolve(true)));
      // A page out of sight only has a title, which says when a block is held.
      if (!document.hidden || this.hold || hasActed) await attempt(() => this.#catchUp());
      hasActed = await Promise.race([acted, pause(document.hidden || this.isInRush ? SLOW_INTERVAL : LOOK_INTERVAL)]);
    }
  }

  async #catchUp() {
    let look;
    try {
      do {
        const { text_version, displays_version } = this.#live;
        look = await this.ask("look", { epoch: this.epoch, entries: this.entries.length, text_version, displays_version });
        this.#take(look);
      } while (look.has_more);
    } catch (error) {
      if (error.name === "AbortError") return;
      Object.assign(this, { problem: error.message, running: null, held: null, isInRush: false });
    }
    // A browser paints again even for text that is replaced by the same.
    const picture = JSON.stringify([look, this.problem, this.revision, this.isInLull]);
    if (picture !== this.#picture) this.onChange();
    this.#picture = picture;
  }

  #take(look) {
    const isNew = look.epoch !== this.epoch;
    const hasChanged = isNew || look.entries.length > 0 || look.step !== this.step;
    if (isNew) Object.assign(this, { entries: [], places: new Map(), epoch: look.epoch });
    for (const entry of look.entries) {
      if (entry.step) this.places.set(entry.step, this.entries.length);
      this.entries.push(entry);
      delete this.entries.at(-PAGE - 1)?.whole;
    }
    // A look has only the parts of the output that have changed.
    this.#live = look.running ? { ...this.#live, ...look.running } : {};
    this.running = look.running && this.#live;
    this.#isCatchingUp ||= isNew;
    const now = performance.now();
    const seconds = Math.max(now - this.#lookedAt, LOOK_INTERVAL) / 1000;
    this.isInRush = !this.#isCatchingUp && look.entries.length > RUSH * seconds;
    this.#lookedAt = now;
    this.#isCatchingUp &&= look.has_more;
    Object.assign(this, { step: look.step, held: look.held, hold: look.hold, isCut: look.is_cut, problem: null });
    if (!isNew && (hasChanged || look.running)) this.#changedAt = now;
    if (!hasChanged) return;
    this.revision++;
    this.lineage = new Set([0]);
    // The present step may have ended after the entries were read, or be missing from a full record.
    const isListed = !this.step || this.places.has(this.step);
    const latest = isListed ? this.step : this.entries.findLast((entry) => entry.effect === "kept")?.step;
    for (let step = latest; step && !this.lineage.has(step); step = this.outlineOf(step)?.parent)
      this.lineage.add(step);
  }

  outlineOf(step) {
    return this.entries[this.places.get(step)];
  }

  letGo() {
    return attempt(async () => {
      const { let_go } = await this.act("hold", { let_go: this.held.number });
      if (!let_go) tell("That block was waiting no longer.");
    });
  }

  rollBack(step) {
    return attempt(async () => {
      const answer = await this.act("rollback", { cursor: step });
      const gaps = (answer.not_restored ?? []).map((thing) => `Not restored: ${thing}.`);
      tell([`Rolled back to step ${step}.`, answer.note ?? "", ...gaps].join(" "));
    });
  }

  // Without a step, the present one.
  async fork(step) {
    const name = element("input", { required: "", "aria-label": "Name", value: `fork-of-${step ?? this.step}` });
    const about = hint("The new session begins with a copy of the variables. The agent stays in this one.");
    if (!(await askFor(`Fork step ${step ?? this.step}`, "Fork", about, name))) return;
    await attempt(async () => {
      const answer = await this.act("fork", { step }, name.value);
      tell(`Forked as ${answer.name}. ${answer.note}`);
    });
  }

  async export() {
    const formats = { html: "A web page", ipynb: "A notebook", py: "A script" };
    const options = Object.entries(formats).map(([value, label]) => element("option", { value }, label));
    const format = element("select", { "aria-label": "Format" }, options);
    const about = hint("It has the steps that led to the present one, without errors and dead ends.");
    if (!(await askFor("Export the clean report", "Export", about, format))) return;
    await attempt(async () => {
      const response = await this.send("report", { format: format.value, clean: true });
      save(await response.blob(), `${this.status.name}.${format.value}`);
    });
  }
}

// Calls `load` in the first lull after each change, and never twice at once.
export function inLulls(session, load) {
  let loaded = -1;
  let isLoading = false;
  return async () => {
    while (!isLoading && loaded !== session.revision && session.isInLull) {
      [isLoading, loaded] = [true, session.revision];
      await attempt(load);
      isLoading = false;
    }
  };
}
