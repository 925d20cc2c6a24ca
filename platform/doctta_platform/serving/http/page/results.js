// What one or two versions found in some documents: shown one at a time, compared, and saved.

import { button, counted, element, fill } from "./dom.js";
import { ValueList, meaningOf } from "./values.js";
import { Viewer } from "./viewer.js";

const CSVS = { csv: ["CSV", ""], "fields-csv": ["CSV", ""], "rows-csv": ["rows as CSV", "-rows"] };
const ORIGINS = {
  train: ["trained", "on"],
  adapt: ["adapted", "to"],
  sweep: ["adapted", "to"],
  learn: ["corrected", "from"],
  calibrate: ["calibrated", "on"],
  import: ["imported"],
};
const WORTH_A_MENTION = 0.05;
// Without it, Excel does not take a CSV for UTF-8.
const BYTE_ORDER_MARK = "\ufeff";

export class Results {
  #answers;
  #shown;
  #document = 0;
  #versions = [];
  #viewer = new Viewer((onSelect) => new ComparedValues(onSelect));
  #choice = element("div", { role: "group", "aria-label": "Version" });
  #saving = element("div");

  /** Each answer is what `Prediction.results` gives. `versions` are as the server lists them. */
  constructor(answers, versions) {
    this.#answers = answers;
    this.root = element("section", { class: "results" },
      element("div", { class: "toolbar" }, element("div", {}, this.#title()), this.#choice, this.#saving),
      this.#viewer.root);
    this.#show(answers[0]);
    this.describe(versions);
  }

  /** Says what made each version, and which serves by now. */
  describe(versions) {
    this.#versions = versions;
    const hadFocus = this.#choice.contains(document.activeElement);
    fill(this.#choice, this.#answers.map((answer) => {
      const { made_by: command, dataset, serving } = versions.find((one) => one.version === answer.version) ?? {};
      const text = [
        `Version ${answer.version} `,
        element("small", {}, originOf(command, dataset)),
        serving && [" ", element("b", {}, "serving")],
      ];
      return button(text, () => this.#show(answer), { "aria-pressed": String(answer === this.#shown) });
    }));
    if (hadFocus) this.#choice.querySelector("[aria-pressed=true]").focus();
  }

  #title() {
    const { documents } = this.#answers[0];
    const files = new Set(documents.map((one) => one.file));
    const names = documents.map((one) => (files.size === documents.length ? one.file : one.document));
    if (names.length === 1) return element("h2", {}, names[0]);
    const onchange = (event) => {
      this.#document = event.target.selectedIndex;
      this.#show(this.#shown);
    };
    const options = names.map((name, n) => element("option", {}, `${n + 1} of ${names.length}: ${name}`));
    return element("select", { "aria-label": "Document", onchange }, options);
  }

  #show(answer) {
    this.#shown = answer;
    const other = this.#answers.find((one) => one !== answer);
    const result = answer.documents[this.#document];
    this.#viewer.list.other = other && { version: other.version, ...other.documents[this.#document].readout };
    this.#viewer.show(result);
    if (!this.#viewer.list.slots.some((slot) => slot.value.text)) {
      const why = result.words.length ? "This version found nothing in this document." : "This document has no text that could be read.";
      this.#viewer.list.root.prepend(element("p", { class: "nothing" }, why));
    }
    this.describe(this.#versions);
    fill(this.#saving, savingButtons(answer));
  }
}

/** It says where another version read something else, and what a program gets for each cell. */
class ComparedValues extends ValueList {
  /** That version's readout, with its `version`. */
  other = null;

  control(slot) {
    const control = super.control(slot);
    const meaning = slot.owner.cells && meaningOf({ ...slot.value, confidence: null });
    if (meaning) control.append(element("small", {}, meaning));
    return control;
  }

  note(owner) {
    return super.note({ alternatives: owner.alternatives?.filter((one) => one.confidence >= WORTH_A_MENTION) });
  }

  footer(part) {
    const theirs = this.other?.[part.rows ? "tables" : "fields"].find((one) => one.name === part.name);
    if (!theirs || JSON.stringify(textsOf(theirs)) === JSON.stringify(textsOf(part))) return null;
    const texts = textsOf(theirs);
    const found = texts.length === 1 && !part.rows ? `“${texts[0]}”` : counted(texts.length, part.rows ? "row" : "value");
    return element("p", { class: "differs" }, `Version ${this.other.version} differs: it finds ${texts.length ? found : "nothing"}.`);
  }
}

function originOf(command, dataset) {
  const [done, preposition] = ORIGINS[command] ?? [""];
  return dataset ? `${done} ${preposition} ${dataset}` : done;
}

function textsOf({ rows, values }) {
  return rows?.map((row) => row.cells.map((cell) => cell.text)) ?? values.map((one) => one.text).filter(Boolean);
}

function savingButtons({ version, documents, csvs }) {
  const name = `${documents.length === 1 ? documents[0].document : "documents"}-version-${version}`;
  const json = () => JSON.stringify(documents.map(({ sheets, readout, ...result }) => result), null, 2);
  return [
    button("Save JSON", () => save(`${name}.json`, json())),
    Array.from(csvs, ([format, text]) => {
      const [what, suffix] = CSVS[format];
      return button(`Save ${what}`, () => save(`${name}${suffix}.csv`, BYTE_ORDER_MARK + text));
    }),
  ];
}

function save(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
