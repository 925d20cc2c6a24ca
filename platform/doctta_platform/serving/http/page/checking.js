// One document that is being checked: what the server has, the clerk's version, and saving it.

import { Draft } from "./drafts.js";

export class Checking {
  static async open(source, name) {
    return new Checking(source, await source.document(name));
  }

  constructor(source, stored) {
    Object.assign(this, { source, stored, name: stored.document });
    this.draft = new Draft(...source.names, stored.content_key);
    const kept = this.draft.read();
    this.readout = kept?.readout ?? structuredClone(stored.readout);
    /** The revision that the clerk began from. */
    this.revision = kept?.revision ?? stored.revision;
    if (kept && !this.isChanged) this.discard();
  }

  get isChanged() {
    return JSON.stringify(correctionOf(this.readout)) !== JSON.stringify(correctionOf(this.stored.readout));
  }

  get isInConflict() {
    return this.revision !== this.stored.revision;
  }

  /** False if it could not be kept. */
  keepDraft() {
    if (this.isChanged) return this.draft.write({ document: this.name, revision: this.revision, readout: this.readout });
    this.draft.remove();
    return true;
  }

  discard() {
    this.draft.remove();
    this.readout = structuredClone(this.stored.readout);
    this.revision = this.stored.revision;
  }

  /** After this, saving replaces what the other clerk saved. */
  overrule() {
    this.revision = this.stored.revision;
  }

  /** Gives the server's answer; or null if someone else came first, whose version it then has. */
  async save() {
    try {
      const saved = await this.source.correct(this.name, { ...correctionOf(this.readout), revision: this.revision });
      this.draft.remove();
      return saved;
    } catch (error) {
      if (error.status !== 409) throw error;
      this.stored = await this.source.document(this.name);
      if (!this.isInConflict) throw error;
      this.keepDraft();
      return null;
    }
  }

  /** Each is {name, theirs, ours}, in words. */
  differences() {
    const theirs = new Map(textsOf(this.stored.readout));
    return textsOf(this.readout)
      .map(([name, ours]) => ({ name, ours, theirs: theirs.get(name) }))
      .filter((one) => one.ours !== one.theirs);
  }
}

function correctionOf({ fields, tables }) {
  const given = ({ text, words }) => (text.trim() ? { text, words } : null);
  const row = (table) => ({ cells }) => Object.fromEntries(Object.keys(table.columns).map((column, n) => [column, given(cells[n])]));
  return {
    fields: Object.fromEntries(fields.map((field) => [field.name, field.values.map(given).filter(Boolean)])),
    tables: Object.fromEntries(tables.map((table) => [table.name, table.rows.map(row(table))])),
  };
}

function textsOf({ fields, tables }) {
  const joined = (values) => values.map((value) => value.text).filter(Boolean).join(", ");
  return [
    ...fields.map((field) => [field.name, joined(field.values)]),
    ...tables.map((table) => [table.name, table.rows.map((row) => joined(row.cells)).join("; ")]),
  ];
}
