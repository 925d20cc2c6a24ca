// A document's pages beside its values. Choosing a value shows its mark, and choosing a mark its value.
//
//   const viewer = new Viewer();
//   parent.append(viewer.root);
//   viewer.show(result);  // From `predict?draw=true`, which adds `sheets` and `readout`.
//
// It needs site.css and viewer.css, and takes the height that --viewer-height gives.

import { element } from "./dom.js";
import { Sheets } from "./sheets.js";
import { ValueList } from "./values.js";

export class Viewer {
  /** The slot that is chosen, if any. */
  selected = null;

  /** It only reads, unless `makeList` gives a list that edits. */
  constructor(makeList = (onSelect) => new ValueList(onSelect)) {
    this.sheets = new Sheets();
    this.list = makeList((slot) => this.select(slot), this);
    this.root = element("div", { class: "viewer" }, element("div", { class: "panes" }, this.sheets.root, this.list.root));
  }

  show({ sheets, readout }) {
    this.sheets.show(sheets);
    this.list.show(readout);
    this.list.root.scrollTo(0, 0);
    this.select(null);
  }

  select(slot) {
    this.selected?.control.removeAttribute("aria-current");
    this.selected = slot;
    slot?.control.setAttribute("aria-current", "true");
    this.drawMarks();
    if (slot) this.sheets.reveal(slot.value.words);
  }

  /** Only the chosen one is labelled, so that labels do not cover the page. */
  drawMarks() {
    this.sheets.mark("marks", this.list.slots.map((slot) => ({
      words: slot.value.words,
      colour: slot.colour,
      classes: slot === this.selected ? "selected" : "",
      label: slot === this.selected && slot.label,
      onclick: () => slot.control.focus(),
    })));
  }
}
