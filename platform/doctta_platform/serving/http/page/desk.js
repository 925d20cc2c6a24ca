// Working through a queue: opening a document, saving it, and going on to the next.

import { Checking } from "./checking.js";
import { button, element, fill, sentence } from "./dom.js";
import { draftsOf } from "./drafts.js";
import { Editor } from "./editor.js";
import { Learning } from "./learning.js";
import { Queue } from "./queue.js";

const part = (id) => document.getElementById(id);

export class Desk {
  #source;
  #checking = null;
  #isBusy = false;

  /** `onOpen` gets the name of the document that is shown, or nothing. */
  constructor(onOpen) {
    this.onOpen = onOpen;
    this.editor = new Editor({ onChange: () => this.#changed(), onFinish: () => part("save").focus(), say });
    this.queue = new Queue(part("lists"), {
      onOpen: (name) => this.#act("Opening…", () => this.#open(name)),
      onChange: () => this.#queueChanged(),
    });
    this.learning = new Learning(part("learn"), part("learning"), (heading, isShown) => this.#learnt(heading, isShown));
    part("save").addEventListener("click", () => this.#save());
    part("skip").addEventListener("click", () => this.#skip());
    part("discard").addEventListener("click", () => this.#discard());
    document.addEventListener("keydown", (event) => this.#pressed(event));
  }

  /** With that document, or else the most useful one. */
  begin(source, name) {
    [this.#source, this.#isBusy] = [source, false];
    this.queue.follow(source);
    this.learning.follow(source);
    this.showMessage("Looking through the documents…");
    return this.#act("", async () => {
      if (name) await this.#open(name).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
      if (this.#checking) this.#refreshQueue();
      else await this.#openNext();
    });
  }

  showMessage(text) {
    this.#show(null);
    fill(part("document"), element("p", { class: "message" }, text));
  }

  #pressed(event) {
    if (document.querySelector("dialog[open]") || event.repeat) return;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) this.#save();
    else if (event.code === "KeyN" && event.altKey && !event.ctrlKey) this.#skip();
    else return;
    event.preventDefault();
  }

  /** One thing at a time, and nothing can be typed meanwhile that would then be lost. */
  async #act(waiting, work) {
    if (this.#isBusy) return;
    const source = this.#source;
    this.#isBusy = part("document").inert = true;
    say(waiting);
    const outcome = await work().then((done) => [done], (error) => [sentence(error.message), "error"]);
    if (source !== this.#source) return;
    this.#isBusy = part("document").inert = false;
    if (outcome[1] && !this.#checking) this.showMessage(outcome[0]);
    if (this.editor.selected) this.editor.resume();
    else if (this.#checking) this.editor.begin();
    say(...outcome);
  }

  async #open(name) {
    const source = this.#source;
    const checking = await Checking.open(source, name).catch((error) => {
      // It has been erased, so its draft must go too.
      const drafts = error.status === 404 ? draftsOf(...source.names) : [];
      for (const { draft, document } of drafts) if (document === name) draft.remove();
      this.queue.show();
      throw error;
    });
    if (source === this.#source) this.#show(checking);
  }

  /** The queue may be a little old, so it passes over what another clerk has opened or saved since. */
  async #openNext() {
    const source = this.#source;
    for (const passed = new Set(); source === this.#source; ) {
      if (!this.queue.next() || passed.size) await this.queue.refresh();
      const name = this.queue.next();
      if (!name && this.queue.state?.unread) continue;
      if (!name || passed.has(name)) return this.showMessage(nothingLeft(this.queue.state));
      const checking = await Checking.open(source, name).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
      if (source !== this.#source) return;
      if (checking && !checking.stored.is_labelled && !checking.stored.open_elsewhere) return this.#show(checking);
      passed.add(name);
    }
  }

  #save() {
    const checking = this.#checking;
    if (!checking || checking.isInConflict) return;
    this.#act("Saving…", async () => {
      const saved = await checking.save();
      if (!saved) return this.#showState();
      this.queue.saved(checking.name);
      this.showMessage("Opening the next document…");
      // It has settled some doubt about those like it. While the ranking goes on, that is not waited for.
      if (!this.queue.state?.unread) await this.queue.refresh();
      await this.#openNext();
      const lost = saved.not_placed.map((one) => `“${one.value}”`).join(", ");
      return `Saved ${checking.name}.${lost && ` No single place on its pages has ${lost}, so the model cannot learn that.`}`;
    });
  }

  #skip() {
    if (!this.#checking) return;
    this.#act("Opening…", async () => {
      this.queue.skip(this.#checking.name);
      await this.#openNext();
    });
  }

  #discard() {
    if (this.#isBusy) return;
    this.#checking.discard();
    this.#show(this.#checking);
    this.editor.begin();
  }

  #changed() {
    const isKept = this.#checking.keepDraft();
    if (!isKept) say("This browser cannot keep your changes, so save them before you leave the page.", "error");
    this.#showState();
  }

  #queueChanged() {
    this.learning.offer(this.queue.state.corrected);
    if (!this.#checking && this.queue.next()) this.#act("", () => this.#openNext());
  }

  #learnt(heading, isShown) {
    if (!isShown) say([`${heading}. `, button("Show why", () => part("learning").showModal())]);
    this.#refreshQueue();
  }

  #refreshQueue() {
    this.queue.refresh().catch((error) => say(sentence(error.message), "error"));
  }

  #show(checking) {
    this.#checking = checking;
    this.editor.select(null);
    if (checking) {
      fill(part("document"), this.editor.root);
      this.editor.show({ sheets: checking.stored.sheets, readout: checking.readout });
    }
    part("name").textContent = checking?.name ?? "";
    this.onOpen(checking?.name);
    this.#showState();
  }

  #showState() {
    const checking = this.#checking;
    part("discard").hidden = !checking?.isChanged;
    part("skip").hidden = part("save").hidden = !checking;
    part("save").disabled = Boolean(checking?.isInConflict);
    part("save").textContent = checking?.isChanged ? "Save" : "Accept";
    fill(part("notice"), checking && this.#noticeOf(checking));
    this.queue.show(checking?.name ?? null);
  }

  #noticeOf(checking) {
    if (!checking.isInConflict) {
      const { open_elsewhere: isTaken, is_labelled: isLabelled } = checking.stored;
      const text = isTaken ? "Someone else has this document open." : isLabelled && "This document has been checked already.";
      return text && element("p", {}, text);
    }
    const quoted = (text) => (text ? ["“", element("bdi", {}, text), "”"] : "nothing");
    const replace = () => {
      checking.overrule();
      this.#showState();
      this.#save();
    };
    return [
      element("p", {}, element("b", {}, "Someone else saved this document first."), " Your changes are not saved."),
      element("ul", {}, checking.differences().map(({ name, theirs, ours }) =>
        element("li", {}, `${name}: they have `, quoted(theirs), ", and you have ", quoted(ours)))),
      element("p", {}, button("Keep theirs", () => this.#discard()), " ", button("Replace with mine", replace)),
    ];
  }
}

function say(content, kind = "") {
  fill(part("status"), content).className = kind;
}

function nothingLeft({ waiting, documents }) {
  if (!waiting) return "Every document has been checked. New ones will appear here.";
  return documents.length ? "The remaining documents are open on other screens." : "This model cannot read the remaining documents.";
}
