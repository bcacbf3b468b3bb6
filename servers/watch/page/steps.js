// The steps in the order in which they ran. Only a window of them is on the page at a time.

import { badge, button, code, duration, element, fill, hint } from "./dom.js";
import { outputNode, outputsOf, printed } from "./outputs.js";
import { PAGE } from "./session.js";

const SHOWN_IN_RUSH = 2;
const MOST_SHOWN = 4 * PAGE;
const GESTURE = 1500;

const chip = (kind, text) => element("li", { "data-kind": kind }, text);

function changesOf(result) {
  const chips = [
    ...(result.changes ?? []).map(({ name, change, summary }) => chip(change, summary ?? name)),
    ...(result.changed_files ?? []).slice(0, 20).map((path) => chip("file", `wrote ${path}`)),
    ...(result.deleted_files ?? []).slice(0, 20).map((path) => chip("removed", `deleted ${path}`)),
  ];
  return chips.length > 0 && element("ul", { class: "changes", "aria-label": "What it changed" }, chips);
}

export const stepBadges = (outline) => [
  outline.is_persons && badge("you"),
  outline.status && outline.status !== "ok" && badge(outline.status, "error"),
  outline.effect && outline.effect !== "kept" && badge(outline.effect.replace("_", " "), "plain"),
];

export const stepActions = (session, step) =>
  element(
    "span",
    { class: "actions" },
    button("Roll back to here", () => session.rollBack(step), { class: "roll-back" }),
    button("Fork", () => session.fork(step)),
  );

// Unless the step is at hand whole, it shows the outline until `load` has fetched the rest.
export function stepCard(session, number) {
  const outline = session.entries[number];
  const time = element("span", { class: "time" });
  const body = element("div");
  const head = element(
    "div",
    { class: "bar" },
    element("h3", {}, outline.step ? `Step ${outline.step}` : "Code"),
    stepBadges(outline),
    element("span", { class: "badge", "data-kind": "present" }, "present"),
    element("span", { class: "badge", "data-kind": "aside" }, "rolled back"),
    time,
    outline.effect === "kept" && stepActions(session, outline.step),
  );
  const card = element("article", { tabindex: "-1", "data-step": outline.step }, head, body);
  const show = ({ code: text, language, result }) => {
    const outputs = result ? outputsOf(result) : [];
    time.textContent = result ? duration(result.duration_ms) : "";
    fill(
      body,
      code(text, result?.language ?? language ?? session.status.language),
      outputs.length > 0 && element("div", { class: "outputs" }, outputs),
      result && changesOf(result),
    );
  };
  const load = async () => {
    card.load = null;
    show(await session.entry(number));
  };
  show(outline.whole ?? { code: outline.text });
  card.load = outline.whole ? null : load;
  card.mark = () => {
    card.classList.toggle("is-present", outline.step === session.step);
    card.classList.toggle("is-aside", outline.effect === "kept" && !session.lineage.has(outline.step));
  };
  card.mark();
  return card;
}

// Other kinds have a remark beside them that says the same.
function entryNode(session, number) {
  const { kind, text } = session.entries[number];
  if (kind === "block") return stepCard(session, number);
  if (kind === "comment") return element("p", { class: "comment" }, text);
  if (kind === "value") return element("p", { class: "remark" }, `The variable ${text.split("=")[0]} was set.`);
  return element("p", { class: "remark", hidden: kind !== "remark" }, text);
}

class RunningCard {
  node = element("article", { class: "is-running", hidden: "" });
  #time = element("span", { class: "time" });
  #text = element("div");
  #displays = element("div");
  #shown = {};

  update(running, language) {
    this.node.hidden = !running;
    const shown = this.#shown;
    this.#shown = running ?? {};
    if (!running) return;
    if (running.code !== shown.code)
      fill(
        this.node,
        element("div", { class: "bar" }, element("h3", {}, "Running"), running.is_persons && badge("you"), this.#time),
        code(running.code, running.language || language),
        element("div", { class: "outputs" }, this.#text, this.#displays),
      );
    this.#time.textContent = duration(running.duration_ms);
    if (running.text_version !== shown.text_version) {
      fill(this.#text, printed(running.text));
      this.#text.firstChild?.scrollTo(0, Number.MAX_SAFE_INTEGER);
    }
    if (running.displays_version !== shown.displays_version) {
      const outputs = running.displays.map((text) => JSON.parse(text));
      const latest = new Map(outputs.map((output, place) => [output.display_id ?? place, output]));
      fill(this.#displays, [...latest.values()].map(outputNode));
    }
  }
}

export class StepsView {
  #list = element("div");
  #running = new RunningCard();
  #earlier = button("", () => this.#showEarlier(), { class: "more" });
  #later = button("", () => this.showLatest(), { class: "more" });
  #remark = hint("");
  // The entries on the page, and whether the view keeps to the newest.
  #from = 0;
  #to = 0;
  #follows = true;
  #gestureUntil = 0;
  #epoch = 0;
  #isLoading = false;

  constructor(session, panel) {
    Object.assign(this, { session, panel });
    const column = element("div", { class: "column" }, this.#earlier, this.#list, this.#later, this.#running.node, this.#remark);
    fill(panel, column);
    // The view also scrolls as steps come and go, which must not pass for the person's wish.
    panel.onwheel = panel.ontouchmove = panel.onpointerdown = panel.onkeydown = () => this.#noteGesture();
    let top = 0;
    panel.onscroll = () => {
      const isAtEnd = panel.scrollHeight - panel.scrollTop - panel.clientHeight < 40;
      const wentUp = panel.scrollTop < top && performance.now() < this.#gestureUntil;
      if (isAtEnd || wentUp) this.#follows = isAtEnd && this.#later.hidden;
      top = panel.scrollTop;
    };
    const observer = new ResizeObserver(() => this.#follows && (panel.scrollTop = panel.scrollHeight));
    [column, panel].forEach((node) => observer.observe(node));
  }

  #noteGesture() {
    this.#gestureUntil = performance.now() + GESTURE;
  }

  #nodes(from, to) {
    return Array.from({ length: to - from }, (_, offset) => entryNode(this.session, from + offset));
  }

  #show(from, to) {
    if (from >= this.#to || to <= this.#from) {
      this.#list.replaceChildren();
      this.#from = this.#to = from;
    }
    for (; this.#from < from; this.#from++) this.#list.firstChild.remove();
    for (; this.#to > to; this.#to--) this.#list.lastChild.remove();
    this.#list.prepend(...this.#nodes(from, this.#from));
    this.#list.append(...this.#nodes(this.#to, to));
    [this.#from, this.#to] = [from, to];
  }

  #showEarlier() {
    const [first, from] = [this.#list.firstChild, Math.max(this.#from - PAGE, 0)];
    this.#follows = false;
    this.#show(from, Math.min(this.#to, from + MOST_SHOWN));
    this.update();
    first.scrollIntoView({ block: "center" });
  }

  showLatest() {
    this.#gestureUntil = 0;
    this.#follows = true;
    this.update();
    this.panel.scrollTop = this.panel.scrollHeight;
  }

  async #load() {
    if (this.#isLoading) return;
    this.#isLoading = true;
    for (let card; (card = [...this.#list.children].findLast((each) => each.load)); )
      await card.load().catch((error) => card.append(hint(error.message)));
    this.#isLoading = false;
  }

  update() {
    const { session } = this;
    const count = session.entries.length;
    if (this.#epoch !== session.epoch) {
      this.#show(0, 0);
      [this.#epoch, this.#follows] = [session.epoch, true];
    }
    if (this.#follows) this.#show(Math.max(count - (session.isInRush ? SHOWN_IN_RUSH : PAGE), 0), count);
    else this.#show(this.#from, Math.min(count, this.#from + MOST_SHOWN));
    for (const card of this.#list.children) card.mark?.();
    Object.assign(this.#earlier, { hidden: this.#from === 0, textContent: "Show earlier steps" });
    Object.assign(this.#later, { hidden: this.#to === count, textContent: "Go to the latest step" });
    this.#running.update(this.#to === count ? session.running : null, session.status.language);
    this.#remark.textContent = session.isCut
      ? "The session's record is full, so some steps or their outputs are missing."
      : session.isInRush ? "Steps are going by too quickly to read, so the page shows few of them."
      : count || session.running ? "" : "Nothing has run yet.";
    this.#load();
  }

  move(by) {
    this.#noteGesture();
    const cards = [...this.#list.querySelectorAll("article")];
    const place = cards.findIndex((card) => card.contains(document.activeElement));
    if (place === 0 && by < 0 && !this.#earlier.hidden) this.#showEarlier();
    else cards[place < 0 ? cards.length - 1 : place + by]?.focus();
  }
}
