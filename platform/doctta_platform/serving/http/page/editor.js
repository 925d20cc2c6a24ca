// The viewer, with values that can be corrected.

import { EditableList } from "./editable.js";
import { inOrder } from "./layout.js";
import { KeyMarking, PointerMarking } from "./marking.js";
import { Viewer } from "./viewer.js";

export class Editor extends Viewer {
  #keys = new KeyMarking(this.sheets, this);
  #isTapping = false;

  /** `onChange` follows each change, `onFinish` the last value's Enter, and `say` shows a hint. */
  constructor({ onChange, onFinish, say }) {
    super((onSelect, editor) => new EditableList(onSelect, editor));
    Object.assign(this, { onChange, finished: onFinish, say });
    this.root.classList.add("editor");
    new PointerMarking(this.sheets, this);
    // At a phone's width, a whole page's words are too small for a finger.
    if (matchMedia("(max-width: 30rem)").matches) this.sheets.zoomBy(2);
  }

  get layout() {
    return this.sheets.layout;
  }

  /** Chooses the first value. On a touch screen it gets no focus, or the keyboard would hide the page. */
  begin() {
    this.select(this.list.slots[0] ?? null);
    if (matchMedia("(pointer: coarse)").matches) return;
    this.resume();
    this.selected?.control.select();
  }

  resume() {
    this.selected?.control.focus();
  }

  select(slot) {
    if (slot && slot === this.selected) return;
    this.#isTapping = false;
    super.select(slot);
    if (slot) this.list.suggest(slot);
  }

  changed(slot) {
    this.drawMarks();
    if (slot) this.sheets.reveal(slot.value.words);
    this.onChange();
  }

  preview(words, { reveal = true } = {}) {
    this.sheets.mark("preview", [{ words }]);
    if (reveal) this.sheets.reveal(words);
  }

  markByKeys(slot) {
    this.#keys.begin(slot.value.words);
  }

  /** A value's first tap replaces its words. Later taps, like clicks that add, put a word in or take it out. */
  marked(words, { adds, isTap }) {
    const slot = this.selected;
    if (!slot) return;
    const had = adds || (isTap && this.#isTapping) ? slot.value.words : [];
    const takesOut = words.every((word) => had.includes(word));
    this.list.choose(slot, { words: takesOut ? had.filter((word) => !words.includes(word)) : inOrder([...had, ...words]) });
    this.#isTapping = isTap;
    if (!isTap) this.resume();
  }
}
