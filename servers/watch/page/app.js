// The list of sessions, and the frame around the views of one.

import { keepToken, pause, request } from "./api.js";
import { attempt, badge, byId, bytes, code, element, fill, hint, tell } from "./dom.js";
import { FilesView } from "./files.js";
import { HistoryView } from "./history.js";
import { Session } from "./session.js";
import { StepsView } from "./steps.js";
import { VariablesView } from "./variables.js";

const LIST_INTERVAL = 1500;
const SLOW_LIST_INTERVAL = 6000;
const tabs = [...document.querySelectorAll("[role=tab]")];
const cell = byId("cell").querySelector("textarea");

let statuses = [];
let session = null;
let views = {};
let viewName = "steps";

// ---- The address ----

const addressOf = (id, view) => `#${new URLSearchParams({ session: id, view })}`;

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (address.has("token")) {
    keepToken(address.get("token"));
    address.delete("token");
    history.replaceState(null, "", `#${address}`);
  }
  viewName = tabs.find((tab) => tab.dataset.view === address.get("view"))?.dataset.view ?? "steps";
  const status = statuses.find(({ id }) => id === address.get("session"));
  const wanted = status ?? (session ? session.status : statuses[0]);
  if (wanted && wanted.id !== session?.id) open(wanted);
  showList();
  showSession();
}

function open(status) {
  session?.close();
  session = new Session(status.id, showSession);
  session.status = status;
  views = {
    steps: new StepsView(session, byId("steps")),
    history: new HistoryView(session, byId("history")),
    variables: new VariablesView(session, byId("variables"), putInCell),
    files: new FilesView(session, byId("files")),
  };
}

function showView(name) {
  history.replaceState(null, "", addressOf(session.id, name));
  followAddress();
}

// ---- The list ----

const links = new Map();

function linkTo(status) {
  const link = links.get(status.id) ?? element("a");
  links.set(status.id, link);
  link.href = addressOf(status.id, viewName);
  link.setAttribute("aria-current", status.id === session?.id);
  const steps = status.blocks === undefined ? "" : `${status.blocks} step${status.blocks === 1 ? "" : "s"}`;
  const chat = status.id.includes("/") ? status.id.split("/")[0] : "";
  const facts = [chat, steps, bytes(status.memory_bytes)].filter(Boolean).join(" · ");
  const state = status.hold ? "on hold" : status.status;
  if (link.dataset.shown !== `${state} ${facts}`)
    fill(link, element("b", {}, status.name), badge(state), element("small", {}, facts));
  link.dataset.shown = `${state} ${facts}`;
  return link;
}

// Links stay in place, so that the focus does.
function showList() {
  const current = new Set(statuses.map(linkTo));
  for (const [id, link] of links) {
    if (!current.has(link)) {
      link.parentNode?.remove();
      links.delete(id);
    } else if (!link.parentNode) {
      byId("sessions").append(element("li", {}, link));
    }
  }
}

const listPicture = () => JSON.stringify([byId("sign-in").hidden, statuses.map((status) => ({ ...status, idle_seconds: 0 }))]);

async function readList() {
  const before = listPicture();
  try {
    statuses = await (await request("sessions")).json();
    byId("sign-in").hidden = true;
  } catch (error) {
    statuses = [];
    byId("sign-in").hidden = error.status !== 401;
    if (error.status !== 401) tell(error.message, true);
  }
  if (session) session.status = statuses.find(({ id }) => id === session.id) ?? session.status;
  if (listPicture() !== before) followAddress();
}

// ---- One session ----

function showHeader() {
  const { status, problem, running, hold } = session;
  const resting = status.status === "busy" ? "idle" : status.status;
  const state = problem ? "gone" : running ? "busy" : hold ? "on hold" : resting;
  document.title = `${session.held ? "Waiting for you: " : ""}${status.name} · cellkeep`;
  byId("name").textContent = status.name;
  byId("state").textContent = byId("state").dataset.kind = state;
  byId("facts").textContent =
    problem ?? [status.language, bytes(status.memory_bytes), status.work_dir].filter(Boolean).join(" · ");
  byId("hold").textContent = hold ? "Let the agent go" : "Hold the agent";
  byId("hold").setAttribute("aria-pressed", hold);
  byId("interrupt").disabled = !running;
  for (const id of ["hold", "fork", "export"]) byId(id).disabled = Boolean(problem);
  byId("cell").querySelector("option").textContent = status.language ?? "code";
}

function showHeld() {
  const { held } = session;
  const place = byId("held-code");
  byId("held").hidden = !held;
  if (held && place.shown !== held.code)
    fill(place, code(held.code, held.language || session.status.language), held.is_cut && hint("This is only the start of the block."));
  place.shown = held?.code;
}

function showSession() {
  const isSignedIn = byId("sign-in").hidden;
  byId("nothing").hidden = !isSignedIn || Boolean(session);
  document.querySelector("main").hidden = !isSignedIn || !session;
  if (!session) return;
  showHeader();
  showHeld();
  for (const tab of tabs) {
    const isChosen = tab.dataset.view === viewName;
    tab.setAttribute("aria-selected", isChosen);
    tab.tabIndex = isChosen ? 0 : -1;
    byId(tab.dataset.view).hidden = !isChosen;
  }
  views[viewName].update();
}

// ---- The person's own cell ----

function fitCell() {
  cell.rows = Math.min(cell.value.split("\n").length, 12);
}

function putInCell(text) {
  cell.setRangeText(text, cell.selectionStart, cell.selectionEnd, "end");
  cell.focus();
}

async function runCell(event) {
  event.preventDefault();
  const text = cell.value;
  if (!text.trim()) return;
  cell.value = "";
  fitCell();
  showView("steps");
  views.steps.showLatest();
  if (session.running) tell("Your cell runs after the block that is under way.");
  try {
    await session.act("run", { language: byId("cell").querySelector("select").value || undefined }, text);
  } catch (error) {
    cell.value ||= text;
    fitCell();
    tell(error.message, true);
  }
}

// ---- Wiring ----

function onKey(event) {
  const isTyping = event.target.closest("input, textarea, select, dialog");
  if (isTyping || !session || event.ctrlKey || event.metaKey || event.altKey) return;
  const tabPlace = tabs.indexOf(event.target);
  const turn = { ArrowRight: 1, ArrowLeft: tabs.length - 1 }[event.key];
  const tab = tabPlace >= 0 && turn ? tabs[(tabPlace + turn) % tabs.length] : tabs[Number(event.key) - 1];
  if (tab) {
    showView(tab.dataset.view);
    tab.focus();
  } else if (event.key === "j" || event.key === "k") {
    views[viewName].move?.(event.key === "j" ? 1 : -1);
  } else if (event.key === "c") {
    cell.focus();
  } else {
    return;
  }
  event.preventDefault();
}

for (const tab of tabs) tab.onclick = () => showView(tab.dataset.view);
byId("hold").onclick = () => attempt(() => session.act("hold", { on: !session.hold }));
byId("pass").onclick = () => session.letGo();
byId("interrupt").onclick = () => attempt(() => session.act("interrupt"));
byId("fork").onclick = () => session.fork();
byId("export").onclick = () => session.export();
byId("cell").onsubmit = runCell;
byId("sign-in").onsubmit = async (event) => {
  event.preventDefault();
  keepToken(event.target.querySelector("input").value.trim());
  event.target.reset();
  await readList();
  if (!byId("sign-in").hidden) tell("The server does not know this token.", true);
};
cell.oninput = fitCell;
cell.onkeydown = (event) => {
  if (event.key === "Enter" && (event.shiftKey || event.ctrlKey || event.metaKey)) runCell(event);
  if (event.key === "Escape") cell.blur();
};
addEventListener("keydown", onKey);
addEventListener("hashchange", () => {
  followAddress();
  readList();
});

followAddress();
await readList();
for (;;) {
  await pause(document.hidden || session?.isInRush ? SLOW_LIST_INTERVAL : LIST_INTERVAL);
  // Reading the list is what keeps a hold from lapsing, in the sessions that are not shown.
  const isWanted = !document.hidden || statuses.some(({ hold }) => hold);
  if (isWanted && byId("sign-in").hidden) await readList();
}
