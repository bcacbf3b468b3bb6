// The steps as a tree. Only the rows in sight are on the page, however many there are.

import { attempt, badge, element, fill, hint } from "./dom.js";
import { inLulls } from "./session.js";
import { stepActions, stepBadges, stepCard } from "./steps.js";

const ROW = 30;
const LANE = 14;
const MOST_LANES = 8;
const START = { step: 0, text: "A fresh kernel" };

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  return made;
}

// A branch is a run of steps in one lane. The present's lineage is the first.
function layOut(session) {
  const outlines = [START, ...session.entries.filter((entry) => entry.step)];
  const trunk = { from: 0, first: 0, last: 0, lane: 0 };
  const branches = [trunk];
  const byStep = new Map();
  const rows = outlines.map((outline, place) => {
    const parent = byStep.get(outline.parent) ?? { place: 0, branch: trunk };
    const goesOn = parent.branch !== trunk && parent.branch.last === parent.place;
    const branch = session.lineage.has(outline.step) ? trunk : goesOn ? parent.branch : null;
    const row = { outline, place, branch: branch ?? { from: parent.place, source: parent.branch, first: place } };
    if (!branch) branches.push(row.branch);
    row.branch.last = place;
    byStep.set(outline.step, row);
    return row;
  });
  const takenUntil = [Infinity];
  for (const branch of branches.slice(1).sort((one, other) => one.from - other.from)) {
    const free = takenUntil.findIndex((last) => last < branch.from);
    branch.lane = free >= 0 ? free : Math.min(takenUntil.length, MOST_LANES - 1);
    takenUntil[branch.lane] = Math.max(takenUntil[branch.lane] ?? 0, branch.last);
  }
  return { rows, branches, byStep, lanes: takenUntil.length };
}

export class HistoryView {
  #rows = element("div", { class: "rows" });
  #scroller = element("div", { class: "tree", role: "listbox", tabindex: "0", "aria-label": "Steps" }, this.#rows);
  #detail = element("div", { class: "detail" });
  #tree = null;
  #revision = -1;
  // The step that the person has picked; until then, the present one is shown.
  #picked = null;
  #shown = {};
  // What only the kernel knows of each step.
  #facts = new Map();

  constructor(session, panel) {
    this.session = session;
    fill(panel, this.#scroller, this.#detail);
    this.#scroller.onscroll = () => this.#draw();
    new ResizeObserver(() => this.#tree && this.#draw()).observe(this.#scroller);
    this.#scroller.onkeydown = (event) => {
      const by = { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20, End: Infinity, Home: -Infinity }[event.key];
      if (!by) return;
      event.preventDefault();
      this.move(by);
    };
    this.refresh = inLulls(session, async () => {
      this.#facts = new Map((await session.ask("history")).steps.map((step) => [step.step, step]));
      this.#draw();
    });
  }

  get #selected() {
    return this.#tree.byStep.get(this.#picked ?? this.session.step) ?? this.#tree.rows.at(-1);
  }

  update() {
    if (this.#revision !== this.session.revision) {
      this.#revision = this.session.revision;
      this.#tree = layOut(this.session);
      this.#rows.style.height = `${this.#tree.rows.length * ROW}px`;
      this.#select(this.#picked);
    }
    this.refresh();
  }

  move(by) {
    const { rows } = this.#tree;
    this.#select(rows[Math.max(0, Math.min(this.#selected.place + by, rows.length - 1))].outline.step);
  }

  #select(step) {
    this.#picked = step;
    const { outline, place } = this.#selected;
    if (outline !== this.#shown.outline) {
      const scroller = this.#scroller;
      scroller.scrollTop = Math.min(place * ROW, Math.max(scroller.scrollTop, (place + 2) * ROW - scroller.clientHeight));
      const card = outline.step
        ? stepCard(this.session, this.session.places.get(outline.step))
        : element("article", {}, element("div", { class: "bar" }, element("h3", {}, "Step 0"), stepActions(this.session, 0)), hint(START.text));
      fill(this.#detail, card);
      if (card.load) attempt(card.load);
      this.#shown = { outline, card };
    }
    this.#shown.card.mark?.();
    this.#draw();
  }

  #graph(first, last) {
    const x = (lane) => LANE * (lane + 1);
    const y = (place) => (Math.max(first - 2, Math.min(place, last + 2)) - first + 0.5) * ROW;
    const graph = shape("svg", { width: x(this.#tree.lanes), height: (last - first) * ROW, "aria-hidden": "true" });
    const lines = new Set();
    for (const { from, source, last: end, lane } of this.#tree.branches.slice(1))
      if (from < last && end >= first)
        lines.add(`M${x(source.lane)} ${y(from)}Q${x(lane)} ${y(from)} ${x(lane)} ${y(from) + ROW * 0.7}V${y(end)}`);
    graph.append(shape("path", { d: [...lines].join("") }));
    graph.append(shape("path", { class: "trunk", d: `M${x(0)} ${y(0)}V${y(this.#tree.branches[0].last)}` }));
    for (const { outline, place, branch } of this.#tree.rows.slice(first, last)) {
      const kinds = [branch.lane ? "" : "trunk", this.#facts.get(outline.step)?.held ? "held" : ""];
      graph.append(shape("circle", { cx: x(branch.lane), cy: y(place), r: 4, class: kinds.join(" ") }));
    }
    return graph;
  }

  #row(row) {
    const { step, text } = row.outline;
    const facts = this.#facts.get(step);
    return element(
      "div",
      { role: "option", id: `row-${step}`, "aria-selected": String(row === this.#selected), onclick: () => this.#select(step) },
      element("b", {}, step),
      element("code", {}, text.trim().split("\n")[0]),
      element("span", { class: "time" }, facts?.changes),
      stepBadges(row.outline),
      (facts?.labels ?? []).map((label) => badge(label, "plain")),
      step === this.session.step && badge("present", "idle"),
    );
  }

  #draw() {
    const { scrollTop, clientHeight } = this.#scroller;
    const first = Math.min(Math.floor(scrollTop / ROW), this.#tree.rows.length);
    const last = Math.min(first + Math.ceil(clientHeight / ROW) + 1, this.#tree.rows.length);
    const rows = element("div", {}, this.#tree.rows.slice(first, last).map((row) => this.#row(row)));
    const inSight = element("div", { class: "in-sight" }, this.#graph(first, last), rows);
    inSight.style.top = `${first * ROW}px`;
    fill(this.#rows, inSight);
    this.#scroller.setAttribute("aria-activedescendant", `row-${this.#selected.outline.step}`);
  }
}
