// Corrections that are not saved yet. They stay in this browser, until they are saved or a week old.

const PREFIX = "doctta-draft ";
const LIFETIME = 7 * 24 * 3600 * 1000;

export class Draft {
  /** `names` say whose document it is, and which. */
  constructor(...names) {
    this.key = PREFIX + JSON.stringify(names);
  }

  read() {
    return stored(this.key);
  }

  /** False if the browser has no room for it, or forbids it. */
  write(content) {
    try {
      localStorage.setItem(this.key, JSON.stringify({ ...content, at: Date.now() }));
      return true;
    } catch {
      return false;
    }
  }

  remove() {
    localStorage.removeItem(this.key);
  }
}

/** Those whose names begin with these. Each is {draft, document}. */
export function draftsOf(...names) {
  const opening = PREFIX + JSON.stringify(names).slice(0, -1);
  return Object.keys(localStorage).filter((key) => key.startsWith(opening)).map((key) => ({
    draft: new Draft(...JSON.parse(key.slice(PREFIX.length))),
    document: stored(key)?.document,
  }));
}

export function removeOldDrafts() {
  for (const { draft } of draftsOf()) {
    if (!(Date.now() - draft.read()?.at < LIFETIME)) draft.remove();
  }
}

function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}
