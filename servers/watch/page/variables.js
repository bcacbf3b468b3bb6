import { bytes, element, fill, hint, table } from "./dom.js";
import { inLulls } from "./session.js";

function contentOf({ columns, columns_omitted, keys, value, dtype }) {
  if (!columns) return element("code", {}, String(value ?? keys?.join(", ") ?? dtype ?? ""));
  const chips = columns.map((column) => element("li", {}, element("b", {}, column.name), ` ${column.dtype}`));
  return element("ul", { class: "changes" }, chips, columns_omitted > 0 && element("li", {}, `${columns_omitted} more`));
}

function listing({ variables, omitted }, show) {
  if (!variables.length) return hint("There are no variables.");
  const rows = variables.map((variable) => [
    element("button", { class: "link", title: "Put its name in your cell", onclick: () => show(variable.name) }, variable.name),
    variable.type,
    variable.shape?.join(" × ") ?? variable.length,
    bytes(variable.size_bytes),
    contentOf(variable),
  ]);
  return [table(["Name", "Type", "Shape", "Size", "Content"], rows), omitted > 0 && hint(`${omitted} more are not listed.`)];
}

export class VariablesView {
  constructor(session, panel, putInCell) {
    const column = element("div", { class: "column" }, hint("The variables are read when the session is free."));
    fill(panel, column);
    this.update = inLulls(session, async () => {
      try {
        fill(column, listing(await session.ask("variables"), putInCell));
      } catch (error) {
        fill(column, hint(error.message));
      }
    });
  }
}
