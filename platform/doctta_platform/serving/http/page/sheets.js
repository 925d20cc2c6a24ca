// A document's pages: numbered, zoomable, and with marks on their words.

import { button, element, fill } from "./dom.js";
import { Layout } from "./layout.js";

const ZOOMS = [1, 1.5, 2, 3, 4];

export class Sheets {
  #zoom = 0;
  #zoomShown = button("100%", () => this.zoomBy(-ZOOMS.length), { title: "Fit the width" });
  #pages = [];

  constructor() {
    this.layout = new Layout([]);
    this.scroller = element("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": "Pages" });
    this.scroller.addEventListener("keydown", (event) => {
      const step = { "+": 1, "=": 1, "-": -1 }[event.key];
      if (step && !event.ctrlKey && !event.metaKey) this.zoomBy(step);
    });
    const zoom = element("div", { class: "zoom" },
      button("−", () => this.zoomBy(-1), { "aria-label": "Zoom out" }),
      this.#zoomShown,
      button("+", () => this.zoomBy(1), { "aria-label": "Zoom in" }));
    this.root = element("div", { class: "sheets" }, zoom, this.scroller);
  }

  show(sheets) {
    this.layout = new Layout(sheets);
    this.#pages = sheets.map(drawing);
    fill(this.scroller, this.#pages.map((page, n) =>
      element("figure", {}, element("figcaption", {}, `Page ${n + 1} of ${sheets.length}`), page)));
    this.scroller.scrollTo(0, 0);
  }

  /** Replaces one layer's marks. Each is {words, colour, classes, label, onclick}. */
  mark(layer, marks) {
    const drawn = this.#pages.map(() => []);
    for (const { words, colour, classes = "", label, onclick } of marks) {
      this.layout.boxesOf(words).forEach(({ page, box }, run) => {
        const mark = element("g", { class: `mark ${classes}`, color: colour, onclick }, rectangle(box));
        if (label && !run) mark.append(element("text", { x: box[0] - 3, y: box[1] > 24 ? box[1] - 8 : box[3] + 20 }, label));
        drawn[page].push(mark);
      });
    }
    this.#pages.forEach((page, n) => fill(layerOf(page, layer), drawn[n]));
  }

  /** Shows the box that a pointer is dragging out; with no arguments, none. */
  outline(page, box) {
    this.#pages.forEach((one, n) => fill(layerOf(one, "outline"), n === page && rectangle(box)));
  }

  /** Scrolls to the words if they are out of sight. The window stays where it is. */
  reveal(words) {
    const [first] = this.layout.boxesOf(words);
    if (!first) return;
    const matrix = this.#pages[first.page].getScreenCTM();
    const [start, end] = [0, 2].map((n) => new DOMPoint(first.box[n], first.box[n + 1]).matrixTransform(matrix));
    const view = this.scroller.getBoundingClientRect();
    const shift = (from, to, low, high) => (low + 24 <= from && to <= high - 24 ? 0 : (from + to - low - high) / 2);
    this.scroller.scrollBy(shift(start.x, end.x, view.left, view.right), shift(start.y, end.y, view.top, view.bottom));
  }

  /** Keeps what is in the middle there. */
  zoomBy(steps) {
    const view = this.scroller;
    const across = (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
    const down = (view.scrollTop + view.clientHeight / 2) / view.scrollHeight;
    this.#zoom = Math.min(Math.max(this.#zoom + steps, 0), ZOOMS.length - 1);
    view.style.setProperty("--zoom", ZOOMS[this.#zoom]);
    this.#zoomShown.textContent = `${100 * ZOOMS[this.#zoom]}%`;
    view.scrollTo(across * view.scrollWidth - view.clientWidth / 2, down * view.scrollHeight - view.clientHeight / 2);
  }

  /** The number of the page that an event began on, or -1. */
  pageOf(event) {
    return this.#pages.indexOf(event.target.closest("svg"));
  }

  /** An event's point in that page's units, and how many of those a pixel of the screen is. */
  locate(page, event) {
    const matrix = this.#pages[page].getScreenCTM().inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(matrix);
    return { point: [x, y], pixel: matrix.a };
  }
}

function drawing({ width, height, image, words }, number) {
  const content = image
    ? element("image", { width, height, href: `data:image/jpeg;base64,${image}`, preserveAspectRatio: "none" })
    : element("g", { class: "words" }, words.map(printed));
  return element("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Page ${number + 1}` }, content);
}

function printed({ text, box: [left, top, right, bottom] }) {
  // No larger than fits its box, so that the letters are hardly squeezed.
  const size = Math.min(bottom - top, (2.2 * (right - left)) / text.length);
  const place = { x: left, y: (top + bottom) / 2 + size / 3, "font-size": size };
  return element("text", { ...place, textLength: right - left, lengthAdjust: "spacingAndGlyphs" }, text);
}

function rectangle([left, top, right, bottom]) {
  return element("rect", { x: left - 3, y: top - 2, width: right - left + 6, height: bottom - top + 4, rx: 3 });
}

function layerOf(page, name) {
  return page.querySelector(`:scope > .${name}`) ?? page.appendChild(element("g", { class: name }));
}
