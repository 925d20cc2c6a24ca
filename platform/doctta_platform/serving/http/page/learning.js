// The button that starts `learn`, and the dialog that follows its job and gives the verdict.

import { counted, element, fill, sentence } from "./dom.js";

const PAUSE = 1000;

export class Learning {
  #source;
  #corrected = 0;
  #isRunning = false;

  /** `onFinish` follows a job that has ended. */
  constructor(trigger, dialog, onFinish) {
    Object.assign(this, { trigger, dialog, onFinish, content: element("div", { "aria-live": "polite" }) });
    fill(dialog, this.content, element("form", { method: "dialog" }, element("button", {}, "Close")));
    trigger.addEventListener("click", () => {
      dialog.showModal();
      if (!this.#isRunning) this.#run(() => this.#source.learn());
    });
  }

  /** Goes on following a job that this tab started before a reload. */
  follow(source) {
    [this.#source, this.#isRunning] = [source, false];
    this.offer(0);
    const job = sessionStorage.getItem(this.#key);
    if (job) this.#run(() => source.job(job));
  }

  offer(corrected = this.#corrected) {
    this.#corrected = corrected;
    this.trigger.disabled = !corrected && !this.#isRunning;
    const idle = corrected ? `Learn from ${counted(corrected, "document")}` : "Learn";
    this.trigger.textContent = this.#isRunning ? "Learning…" : idle;
  }

  get #key() {
    return `job ${this.#source.names}`;
  }

  async #run(start) {
    const [source, key] = [this.#source, this.#key];
    this.#isRunning = true;
    this.offer();
    fill(this.content, progressOf({ stage: "Starting" }));
    const outcome = await this.#outcomeOf(start, source, key).catch((error) => failureOf(error.message));
    if (source !== this.#source) return;
    sessionStorage.removeItem(key);
    this.#isRunning = false;
    this.offer();
    fill(this.content, outcome);
    // It does not open by itself, as it would take the keys in the middle of typing.
    this.onFinish(this.content.firstChild.textContent, this.dialog.open);
  }

  async #outcomeOf(start, source, key) {
    let job = await start();
    sessionStorage.setItem(key, job.job);
    while (source === this.#source && !isOver(job)) {
      fill(this.content, progressOf(job));
      await new Promise((resolve) => setTimeout(resolve, PAUSE));
      job = await source.job(job.job).catch((error) => (isPassing(error) ? job : Promise.reject(error)));
    }
    return job.result ? verdictOf(job.result) : failureOf(job.error || "the job was cancelled");
  }
}

/** Only a job's own route gives its result, even if it had finished when it was submitted. */
function isOver({ status, result }) {
  return ["failed", "cancelled"].includes(status) || (status === "finished" && result !== undefined);
}

function isPassing({ status }) {
  return !status || status === 429 || status >= 500;
}

function progressOf({ status, stage, progress }) {
  return [
    element("h2", {}, "Learning from the corrections"),
    element("p", {}, status === "queued" ? "Waiting for other jobs to finish…" : `${stage || "Starting"}…`),
    element("progress", { value: progress || null }),
    element("p", { class: "aside" }, "You can close this and go on checking documents."),
  ];
}

function failureOf(cause) {
  return [
    element("h2", {}, "Nothing was learnt"),
    element("p", { class: "error" }, sentence(cause)),
    element("p", {}, "Your corrections are kept."),
  ];
}

function verdictOf({ verdict, version, adapted_version: made, reason, learnt }) {
  // The same corrections find their finished job again, whose version may since have been rolled back.
  if (verdict === "promoted" && version !== made) {
    const since = `Version ${made} has learnt these corrections already, and was replaced afterwards.`;
    return [element("h2", {}, `Version ${version} keeps serving`), element("p", {}, since)];
  }
  const heading = verdict === "promoted" ? `Version ${version} now serves` : `Version ${version} keeps serving`;
  return [element("h2", { class: verdict }, heading), element("p", {}, reason), learnt && changesOf(learnt)];
}

function changesOf({ fields, taught_documents: taught, checked_documents: checked, pile_documents: pile }) {
  const score = (change) => (change ? `${Math.round(change.before)} → ${Math.round(change.after)}` : "—");
  const columns = [
    [taught, `Score on the ${taught} it learnt from`, (one) => score(one.taught)],
    [checked, `Score on ${checked} held back`, (one) => score(one.checked)],
    [pile, `Changed on ${counted(pile, "other document")}`, (one) => one.changed_documents],
  ].filter(([count]) => count);
  const rows = fields.map((one) =>
    element("tr", {}, element("th", { scope: "row" }, one.field), columns.map(([, , cell]) => element("td", {}, cell(one)))));
  const headings = ["Field", ...columns.map(([, heading]) => heading)].map((text) => element("th", { scope: "col" }, text));
  return [
    element("table", {}, element("thead", {}, element("tr", {}, headings)), element("tbody", {}, rows)),
    element("p", { class: "aside" },
      "A score is shown before → after, and is 100 if every value is right. On the documents that the model learnt from, it flatters."),
  ];
}
