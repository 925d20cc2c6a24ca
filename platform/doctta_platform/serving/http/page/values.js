// A readout's fields and tables as a list, with the flagged ones first.

import { button, counted, element, fill, sentence } from "./dom.js";

// Paul Tol's, which colour-blind readers can tell apart.
const COLOURS = ["#0077bb", "#ee7733", "#009988", "#ee3377", "#332288", "#999933", "#cc3311", "#aa4499"];

/**
 * Each value has a slot, {value, label, colour, owner, control}, whose owner is its field or row.
 * A subclass that edits them overrides `control` and the three methods after it.
 */
export class ValueList {
  root = element("div", { class: "values" });
  slots = [];

  constructor(onSelect) {
    this.onSelect = onSelect;
  }

  show(readout) {
    const parts = [...readout.fields, ...readout.tables].map((part, n) => [part, COLOURS[n % COLOURS.length]]);
    const flagged = parts.filter(([part]) => isFlagged(part));
    const others = parts.filter(([part]) => !isFlagged(part));
    const sections = (some) => some.map(([part, colour]) => this.#section(part, colour));
    this.slots = [];
    fill(this.root,
      flagged.length > 0 && [element("h3", {}, `${flagged.length} to check`), sections(flagged)],
      flagged.length > 0 && others.length > 0 && element("h3", {}, "Not flagged"),
      sections(others));
  }

  control(slot) {
    const text = slot.value.text || element("i", {}, slot.owner.cells ? "—" : "Not found");
    return button(text, () => this.onSelect(slot), { class: "control", dir: "auto" });
  }

  /** What stands after a field's values, or after a table. */
  footer(_part) {
    return null;
  }

  /** What stands at the end of a row, or beside one of a repeated field's values. */
  actions(_list, _item) {
    return null;
  }

  /** What stands under a field or a row. */
  note(owner) {
    const others = (owner.alternatives ?? []).map((one) => `“${one.text}”`);
    return others.length > 0 && element("p", { class: "aside" }, `Or perhaps ${others.join(", ")}`);
  }

  #section(part, colour) {
    const section = element("section", { class: isFlagged(part) ? "part flagged" : "part" },
      element("h4", {}, part.name, part.rows && element("small", {}, counted(part.rows.length, "row"))),
      reasonOf(part),
      part.rows ? this.#table(part, colour) : this.#field(part, colour),
      this.footer(part));
    section.style.setProperty("--colour", colour);
    return section;
  }

  #field(field, colour) {
    if (!field.values.length) field.values.push({ text: "", words: [] });
    const lines = field.values.map((value, n) => {
      const label = field.repeated ? `${field.name} ${n + 1}` : field.name;
      return element("div", { class: "value" },
        this.#slot({ value, label, colour, owner: field }),
        element("span", { class: "aside meaning" }, meaningOf(value)),
        field.repeated && this.actions(field.values, value));
    });
    return [lines, this.note(field)];
  }

  #table(table, colour) {
    const columns = Object.entries(table.columns);
    const rows = table.rows.map((row, n) => {
      const cells = columns.map(([column, type], place) => {
        const slot = { value: row.cells[place], label: `${table.name} row ${n + 1}, ${column}`, colour, owner: row };
        return element("td", { class: type }, this.#slot(slot));
      });
      return element("tbody", { class: row.reason ? "flagged" : null },
        element("tr", {}, element("th", { scope: "row" }, n + 1), cells, element("td", {}, this.actions(table.rows, row))),
        element("tr", {}, element("td"), element("td", { colspan: columns.length + 1 }, reasonOf(row), this.note(row))));
    });
    const headings = columns.map(([column, type]) => element("th", { scope: "col", class: type }, column));
    const head = element("thead", {}, element("tr", {}, element("td"), headings, element("td")));
    return rows.length > 0 && element("div", { class: "rows" }, element("table", {}, head, rows));
  }

  #slot(slot) {
    slot.control = this.control(slot);
    slot.control.addEventListener("focus", () => this.onSelect(slot));
    this.slots.push(slot);
    return slot.control;
  }
}

function isFlagged(part) {
  return Boolean(part.reason || part.rows?.some((row) => row.reason));
}

function reasonOf({ reason }) {
  return reason ? element("p", { class: "reason" }, sentence(reason)) : null;
}

/** What a program gets for it, where that is not the text itself; and how sure the model is. */
export function meaningOf({ text, normalised, currency, confidence }) {
  const read = [normalised, currency].filter((part) => part !== null && part !== undefined).join(" ");
  const isSame = read === text || (!currency && normalised === Number(text));
  const sure = typeof confidence === "number" && text && `${Math.floor(100 * confidence)}% sure`;
  return [!isSame && read, sure].filter(Boolean).join(" · ");
}
