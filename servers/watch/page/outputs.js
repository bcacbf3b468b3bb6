// A block's outputs. A kernel is not trusted: its markup goes only into a frame that runs no script.

import { element, hint } from "./dom.js";

const LONGEST_TEXT = 200_000;
const TALLEST_FRAME = 640;
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?)/g;
// The frame's policy stops all that these fetch, but a browser may look a name up regardless.
const REACHING_OUT = "script, link, meta, base, iframe, frame, object, embed, template, noscript";

const joined = (text) => (Array.isArray(text) ? text.join("") : String(text ?? ""));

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

export function display({ data = {}, metadata = {} }) {
  const plain = joined(data["text/plain"]);
  const type = ["image/png", "image/jpeg", "image/gif"].find((each) => data[each]);
  if (type) {
    const width = Number(metadata?.[type]?.width) || null;
    return element("img", { src: `data:${type};base64,${joined(data[type])}`, alt: plain, width });
  }
  const markup = data["image/svg+xml"] ?? data["text/html"];
  const words = printed(data["text/markdown"] ?? plain);
  if (markup) return framed(joined(markup), words || hint("This output needs scripts, which the page does not run."));
  return words || hint(`An output of type ${Object.keys(data).join(", ")}, which the page does not draw.`);
}

function outputNode(output) {
  if (output.output_type === "stream") return printed(output.text, output.name);
  if (output.output_type !== "error") return display(output);
  const lines = Array.isArray(output.traceback) ? output.traceback : [];
  return printed(lines.join("\n").replace(ESCAPES, "").replace(/^-{20,}\n/, "") || `${output.ename}: ${output.evalue}`, "error");
}

export function outputsOf(result) {
  return [
    printed(result.earlier_output, "earlier"),
    ...(result.outputs ?? []).map(outputNode),
    result.outputs_complete === false && hint("Some output was left out for its size."),
    result.note && hint(result.note),
  ].filter(Boolean);
}
