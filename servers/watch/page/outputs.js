// A block's outputs. A kernel is not trusted: its markup goes only into a frame that runs no script.

import { element, hint } from "./dom.js";

const LONGEST_TEXT = 200_000;
const TALLEST_FRAME = 640;
const MOST_UNFOLDED = 15;
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?)/g;
// The frame's policy stops all that these fetch, but a browser may look a name up regardless.
const REACHING_OUT = "script, link, meta, base, iframe, frame, object, embed, template, noscript";

const joined = (text) => (Array.isArray(text) ? text.join("") : String(text ?? ""));

// Such a number has lost digits on its way here.
const markRounded = (key, value) => (Number.isInteger(value) && !Number.isSafeInteger(value) ? `about ${value}` : value);

// Without colours, and with a progress bar's last state alone.
function asShown(text) {
  const half = LONGEST_TEXT / 2;
  const cut = text.length > LONGEST_TEXT ? `${text.slice(0, half)}\n[…]\n${text.slice(-half)}` : text;
  const lines = cut.replace(ESCAPES, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n").trimEnd();
}

export function printed(text, kind = "stdout") {
  const shown = asShown(joined(text));
  return shown && element("pre", { class: "printed", "data-kind": kind }, shown);
}

// The frame shares this origin only so that the page can fill and measure it.
export function framed(markup, fallback = null) {
  const frame = element("iframe", { sandbox: "allow-same-origin", src: "frame.html", title: "Output" });
  frame.addEventListener("load", () => {
    const { body } = frame.contentDocument;
    const template = frame.contentDocument.createElement("template");
    template.innerHTML = markup;
    const all = (selector) => template.content.querySelectorAll(selector);
    const { remove, removeAttribute } = Element.prototype;
    for (const node of all(REACHING_OUT)) remove.call(node);
    for (const node of all("a, area")) ["href", "xlink:href"].forEach((name) => removeAttribute.call(node, name));
    body.replaceChildren(template.content);
    if (!body.innerText.trim() && !body.querySelector("img, svg, table") && fallback)
      return frame.replaceWith(fallback);
    const fit = () => {
      const scrollbar = body.scrollWidth > body.clientWidth ? 18 : 0;
      frame.style.height = `${Math.min(body.offsetHeight + scrollbar + 1, TALLEST_FRAME)}px`;
    };
    fit();
    new ResizeObserver(fit).observe(body);
  });
  return frame;
}

// Why a chart that only a script could draw has no picture; else nothing.
function chartHint(data, metadata) {
  const kind = Object.keys(data).join(" ").match(/application\/vnd\.(plotly|vega)/)?.[1];
  if (!kind) return null;
  const failure = metadata?.cellkeep?.no_picture;
  const renderer = kind === "plotly" ? "kaleido and Chrome" : "vl-convert-python";
  const reason = failure ? `Drawing it failed: ${failure}` : `For a picture, install ${renderer} where the session runs.`;
  return hint(`A ${kind === "plotly" ? "Plotly" : "Vega"} chart. ${reason}`);
}

function display({ data = {}, metadata = {} }) {
  const plain = joined(data["text/plain"]);
  const type = ["image/png", "image/jpeg", "image/gif"].find((each) => data[each]);
  if (type) {
    const width = Number(metadata?.[type]?.width) || null;
    return element("img", { src: `data:${type};base64,${joined(data[type])}`, alt: plain, width });
  }
  const markup = data["image/svg+xml"] ?? data["text/html"];
  const json = JSON.stringify(data["application/json"], markRounded, 2);
  const words = chartHint(data, metadata) ?? printed(data["text/markdown"] ?? data["text/latex"] ?? json ?? plain);
  if (markup) return framed(joined(markup), words || hint("This output needs scripts, which the page does not run."));
  return words || hint(`An output of type ${Object.keys(data).join(", ")}, which the page does not draw.`);
}

// A long traceback is folded, since the error itself is at its end.
function error({ ename, evalue, traceback }) {
  const lines = Array.isArray(traceback) ? traceback : [];
  const text = lines.join("\n").replace(ESCAPES, "").replace(/^-{20,}\n/, "");
  const summary = printed(`${ename}: ${evalue}`, "error");
  if (text.split("\n").length <= MOST_UNFOLDED) return printed(text, "error") || summary;
  return element("div", {}, summary, element("details", {}, element("summary", {}, "Traceback"), printed(text)));
}

// Its fields may be of any type, and one that cannot be drawn must not stop the page.
export function outputNode(output) {
  try {
    if (output.output_type === "stream") return printed(output.text, output.name);
    return output.output_type === "error" ? error(output) : display(output);
  } catch {
    return hint("This output is malformed.");
  }
}

export function outputsOf(result) {
  return [
    printed(result.earlier_output, "earlier"),
    ...(result.outputs ?? []).map(outputNode),
    result.outputs_complete === false && hint("Some output was left out for its size."),
    result.note && hint(result.note),
  ].filter(Boolean);
}
