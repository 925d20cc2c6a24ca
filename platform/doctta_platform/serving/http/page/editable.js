// The list of values, with an input for each. It changes the readout that it shows, in place.

import { button, element, fill } from "./dom.js";
import { contextOf, placesOf, wordsFor } from "./finding.js";
import { meaningOf, ValueList } from "./values.js";

/** A value that has been changed keeps what it first was as `before`. */
export class EditableList extends ValueList {
  #readout;
  #suggestions = new WeakMap();
  #anchors = new WeakMap();

  /** `editor` has the `layout`, and is told through `changed`, `preview`, `markByKeys` and `finished`. */
  constructor(onSelect, editor) {
    super(onSelect);
    this.editor = editor;
  }

  show(readout) {
    this.#readout = readout;
    super.show(readout);
    for (const slot of this.slots) this.#refresh(slot);
  }

  /** Gives a slot other words, or another value. */
  choose(slot, { words, text = this.editor.layout.textOf(words) }) {
    this.#anchors.set(slot.value, { words, isChosen: true });
    this.#set(slot, text, words);
    this.suggest(slot);
  }

  /** Lists the other values for a slot: `places` on the page, what it was, and the model's runners-up. */
  suggest(slot, places = []) {
    const { layout } = this.editor;
    const { value, owner } = slot;
    const found = places.map(({ words }) => ({ words, text: layout.textOf(words), why: contextOf(words, layout) }));
    const before = value.before?.text ? [{ ...value.before, why: "as it was" }] : [];
    const others = (owner.alternatives ?? []).map((one) => ({ ...one, why: one.confidence >= 0.01 && meaningOf({ text: one.text, confidence: one.confidence }) }));
    const none = value.text && !owner.cells && !owner.repeated ? [{ text: "", words: [] }] : [];
    const choices = new Map([...found, ...before, ...others, ...none].map((one) => [identity(one), one]));
    choices.delete(identity(value));
    fill(this.#suggestions.get(owner), Array.from(choices.values(), (one) => this.#suggestion(slot, one)));
  }

  control(slot) {
    return element("input", {
      class: "control",
      "aria-label": slot.label,
      placeholder: slot.owner.cells ? null : "Not on this document",
      dir: "auto",
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
      oninput: () => this.#typed(slot),
      onkeydown: (event) => this.#pressed(slot, event),
    });
  }

  footer(part) {
    if (part.rows) {
      const row = () => ({ cells: Object.keys(part.columns).map(emptyValue) });
      return button("Add a row", () => this.#add(part.rows, row()), { class: "add" });
    }
    return part.repeated && button("Add a value", () => this.#add(part.values, emptyValue()), { class: "add" });
  }

  actions(list, item) {
    const label = `Remove ${item.cells ? "row" : "value"} ${list.indexOf(item) + 1}`;
    return button("×", () => this.#remove(list, item), { class: "remove", "aria-label": label, title: label });
  }

  note(owner) {
    this.#suggestions.set(owner, element("div", { class: "suggestions" }));
    return this.#suggestions.get(owner);
  }

  #suggestion(slot, choice) {
    const pick = () => {
      slot.control.focus();
      this.choose(slot, choice);
    };
    const step = (event) => {
      const { previousSibling, nextSibling } = event.target;
      const next = { ArrowUp: previousSibling ?? slot.control, ArrowDown: nextSibling ?? event.target, Escape: slot.control }[event.key];
      if (next) event.preventDefault();
      next?.focus();
    };
    const [show, hide] = [choice.words, []].map((words) => () => this.editor.preview(words));
    const listeners = { onkeydown: step, onfocus: show, onblur: hide };
    const text = choice.text ? element("bdi", {}, choice.text) : element("i", {}, "Not on this document");
    return button([text, choice.why && element("span", { class: "aside" }, ` ${choice.why}`)], pick, listeners);
  }

  #typed(slot) {
    const { layout } = this.editor;
    const text = slot.control.value;
    const anchor = this.#anchors.get(slot.value) ?? { words: (slot.value.before ?? slot.value).words };
    const places = placesOf(text, layout);
    this.#set(slot, text, wordsFor(text, places, anchor, layout));
    this.suggest(slot, places);
  }

  #pressed(slot, event) {
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = {
      Enter: () => (event.shiftKey ? this.editor.markByKeys(slot) : this.#accept(slot)),
      ArrowDown: () => this.#suggestions.get(slot.owner).firstChild?.focus(),
      Escape: () => this.#putBack(slot),
    }[event.key];
    if (action) event.preventDefault();
    action?.();
  }

  #accept(slot) {
    slot.value.isAccepted = true;
    this.#refresh(slot);
    const next = this.slots[this.slots.indexOf(slot) + 1];
    if (!next) return this.editor.finished();
    next.control.focus();
    next.control.select();
  }

  #putBack(slot) {
    if (!slot.value.before) return;
    this.#anchors.delete(slot.value);
    this.#set(slot, slot.value.before.text, slot.value.before.words);
    this.suggest(slot);
  }

  #set(slot, text, words) {
    const { value } = slot;
    value.before ??= { text: value.text, words: value.words };
    Object.assign(value, { text, words });
    if (identity(value) === identity(value.before)) delete value.before;
    this.#refresh(slot);
    this.editor.changed(slot);
  }

  #refresh({ value, control }) {
    // An input cannot hold a line break, and setting its value would move the caret.
    const line = value.text.replace(/[\r\n]+/g, " ");
    if (control.value !== line) control.value = line;
    control.size = Math.min(Math.max(line.length, 3), 24);
    control.classList.toggle("settled", Boolean(value.before || value.isAccepted));
    const meaning = control.parentElement.querySelector(".meaning");
    if (meaning) meaning.textContent = stateOf(value);
  }

  #add(list, item) {
    list.push(item);
    this.#showAgain(item);
  }

  #remove(list, item) {
    const place = list.indexOf(item);
    list.splice(place, 1);
    this.#showAgain(list[place] ?? list.at(-1));
  }

  #showAgain(item) {
    this.show(this.#readout);
    const slot = this.slots.find(({ value, owner }) => item === value || item === owner) ?? this.slots[0];
    this.editor.changed(slot);
    slot?.control.focus();
  }
}

function stateOf(value) {
  if (value.text && !value.words.length) return "typed, not marked";
  if (value.before) return "changed";
  return value.isAccepted ? "✓ accepted" : meaningOf(value);
}

function identity({ text, words }) {
  return JSON.stringify([text, words]);
}

function emptyValue() {
  return { text: "", words: [] };
}
