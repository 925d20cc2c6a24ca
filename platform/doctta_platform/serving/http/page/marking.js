// Marking words on the pages, with a pointer or with the keys.

import { around, centreOf, inOrder } from "./layout.js";

// In the screen's pixels.
const DRAG = 4;
const REACH = { mouse: 4, pen: 8, touch: 16 };

const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** A finger that drags scrolls the page, so it marks by taps. */
export class PointerMarking {
  #start = null;

  /** `editor` is told through `preview` and `marked`. */
  constructor(sheets, editor) {
    Object.assign(this, { sheets, editor });
    const { scroller } = sheets;
    scroller.addEventListener("pointerdown", (event) => this.#down(event));
    scroller.addEventListener("pointermove", (event) => this.#move(event));
    scroller.addEventListener("pointerup", (event) => this.#up(event));
    scroller.addEventListener("pointercancel", () => this.#end());
    // The input keeps the focus, so that typing can go on.
    scroller.addEventListener("mousedown", (event) => sheets.pageOf(event) >= 0 && event.preventDefault());
  }

  #down(event) {
    const page = this.sheets.pageOf(event);
    if (page < 0 || event.button) return;
    this.#start = { page, ...this.sheets.locate(page, event) };
    this.sheets.scroller.setPointerCapture(event.pointerId);
  }

  #move(event) {
    if (!this.#start || event.pointerType === "touch") return;
    const { words, box } = this.#covered(event);
    this.sheets.outline(box && this.#start.page, box);
    this.editor.preview(words, { reveal: false });
  }

  #up(event) {
    if (!this.#start) return;
    const { words } = this.#covered(event);
    this.#end();
    const adds = event.shiftKey || event.ctrlKey || event.metaKey;
    if (words.length) this.editor.marked(words, { adds, isTap: event.pointerType === "touch" });
  }

  #end() {
    this.#start = null;
    this.sheets.outline();
    this.editor.preview([]);
  }

  #covered(event) {
    const { page, point: from, pixel } = this.#start;
    const { layout } = this.sheets;
    const { point: to } = this.sheets.locate(page, event);
    const reach = (REACH[event.pointerType] ?? REACH.mouse) * pixel;
    if (event.pointerType === "touch" || Math.hypot(to[0] - from[0], to[1] - from[1]) < DRAG * pixel) {
      const word = layout.wordAt(page, from, reach);
      return { words: word ? [word.index] : [] };
    }
    // A drag that begins or ends on a word's edge means that word's whole line of text.
    const ends = [from, to].map((point) => layout.wordAt(page, point, 0)).filter(Boolean);
    const [box, widened] = [[from, to], [from, to, ...ends.map((word) => centreOf(word.box))]]
      .map((points) => around(points.map((point) => [...point, ...point])));
    return { words: layout.wordsIn(page, widened), box };
  }
}

/** A cursor on the words. With Shift it leaves a trail, and stepping back shortens that. */
export class KeyMarking {
  #trail = [];

  /** `editor` is told through `preview`, `say`, `marked` and `resume`. */
  constructor(sheets, editor) {
    Object.assign(this, { sheets, editor });
    sheets.scroller.addEventListener("keydown", (event) => this.#pressed(event));
    sheets.scroller.addEventListener("blur", () => this.#trail.length && this.#show([]));
  }

  begin(words) {
    const { layout, scroller } = this.sheets;
    const first = layout.words.get(words[0]) ?? layout.lines[0]?.[0];
    if (!first) return;
    scroller.focus();
    this.#show([first]);
  }

  #pressed(event) {
    const [previous, last] = [this.#trail.at(-2), this.#trail.at(-1)];
    if (!last || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in STEPS) {
      const next = this.sheets.layout.beside(last, ...STEPS[event.key]);
      const trail = next === previous ? this.#trail.slice(0, -1) : [...this.#trail.filter((one) => one !== next), next];
      this.#show(event.shiftKey ? trail : [next]);
    } else if (event.key === "Enter") {
      this.editor.marked(this.#words(), {});
    } else if (event.key === "Escape") {
      this.editor.resume();
    } else {
      return;
    }
    event.preventDefault();
  }

  #show(trail) {
    this.#trail = trail;
    this.editor.preview(this.#words(), { reveal: false });
    this.sheets.reveal(trail.slice(-1).map((word) => word.index));
    const text = this.sheets.layout.textOf(this.#words());
    this.editor.say(text && `Enter takes “${text}”. The arrows move, and with Shift they add.`);
  }

  #words() {
    return inOrder(this.#trail.map((word) => word.index));
  }
}
