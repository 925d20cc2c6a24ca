// The list of documents to check, which the server ranks a few more of at each request.

import { button, counted, element, fill } from "./dom.js";
import { draftsOf } from "./drafts.js";

const PAUSE = { ranking: 500, idle: 30_000 };

export class Queue {
  /** The server's last answer. */
  state = null;
  #source;
  #current;
  #timer;
  #asked = 0;
  /** An answer to an earlier request than this is out of date. */
  #earliest = 0;
  /** In the order in which they were passed over. */
  #skipped = new Set();
  #saved = new Set();

  /** `onOpen` gets a document's name, and `onChange` follows each answer. */
  constructor(root, { onOpen, onChange }) {
    Object.assign(this, { root, onOpen, onChange });
  }

  follow(source) {
    clearTimeout(this.#timer);
    this.#earliest = this.#asked + 1;
    [this.#source, this.state, this.#skipped, this.#saved] = [source, null, new Set(), new Set()];
    fill(this.root);
  }

  async refresh() {
    const turn = ++this.#asked;
    this.#refreshIn(PAUSE.idle);
    const state = await this.#source.queue();
    if (turn < this.#earliest) return;
    [this.state, this.#earliest] = [state, turn];
    if (state.unread) this.#refreshIn(PAUSE.ranking);
    this.show();
    this.onChange();
  }

  /** The most useful one that is free. Those that were skipped come round again last. */
  next() {
    const free = this.#waiting().filter((one) => !one.open_elsewhere).map((one) => one.document);
    return free.find((name) => !this.#skipped.has(name)) ?? [...this.#skipped].find((name) => free.includes(name));
  }

  skip(name) {
    this.#skipped.delete(name);
    this.#skipped.add(name);
  }

  saved(name) {
    this.#saved.add(name);
  }

  show(current = this.#current) {
    this.#current = current;
    if (!this.state) return;
    const { waiting, unread, corrected, last_corrected: latest } = this.state;
    const drafts = new Set(draftsOf(...this.#source.names).map((one) => one.document));
    const focused = this.root.contains(document.activeElement) && document.activeElement.dataset.name;
    const item = (name, note) => {
      const label = [element("bdi", {}, name), element("span", { class: "aside" }, note)];
      return button(label, () => this.onOpen(name), { "data-name": name, "aria-current": name === current && "true" });
    };
    const others = (names) => names.filter((name) => !drafts.has(name));
    const notes = new Map(this.#waiting().map((one) => [one.document, noteOf(one)]));
    fill(this.root,
      drafts.size > 0 && [element("h2", {}, "Not saved yet"), [...drafts].map((name) => item(name))],
      element("h2", {}, `${waiting.toLocaleString("en")} to check`),
      others([...notes.keys()]).map((name) => item(name, notes.get(name))),
      unread > 0 && element("p", { class: "aside" }, `Ranking ${counted(unread, "more document")}…`),
      corrected > 0 && element("h2", {}, `${corrected.toLocaleString("en")} checked`),
      others(latest).map((name) => item(name)));
    [...this.root.querySelectorAll("button")].find((one) => one.dataset.name === focused)?.focus();
  }

  #waiting() {
    return (this.state?.documents ?? []).filter((one) => !this.#saved.has(one.document));
  }

  /** A failure is left for the clerk's next action to report. */
  #refreshIn(pause) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => (document.hidden ? this.#refreshIn(pause) : this.refresh().catch(() => {})), pause);
  }
}

function noteOf({ open_elsewhere: isTaken, flagged }) {
  if (isTaken) return "in use";
  return flagged ? counted(flagged, "flag") : "";
}
