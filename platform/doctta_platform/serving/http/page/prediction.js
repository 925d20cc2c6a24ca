// One upload, from sending it to having its results.

const RUNNING = new Set(["reading", "predicting"]);
// No answer, too many requests, no room.
const PASSING = new Set([0, 429, 503]);
const TRIES = 10;

export class Prediction {
  #api;
  #path = null;
  #aborter = new AbortController();

  constructor(api) {
    this.#api = api;
  }

  /** Rejects with an AbortError once it is discarded. `query` is a list of pairs. */
  async follow(model, form, query, onProgress) {
    const { signal } = this.#aborter;
    let state = await this.#api.ask(`models/${model}/predictions`, { body: form, query, signal });
    this.#path = `predictions/${state.id}`;
    while (RUNNING.has(state.status)) {
      onProgress(state);
      state = await (await this.#get("", { wait: 0.5 })).json();
    }
    return state;
  }

  /** One version's `documents`, and the `csvs` that suit them, by their formats. */
  async results(version) {
    const documents = await (await this.#get("/results", { version })).json();
    const text = async (format) => [format, await (await this.#get("/results", { version, format })).text()];
    return { version, documents, csvs: new Map(await Promise.all(formatsFor(documents[0]).map(text))) };
  }

  /** What has been read so far still gets its results. */
  async cancel() {
    if (this.#path) await this.#api.fetch(`${this.#path}/cancel`, { method: "POST" });
    else this.discard();
  }

  discard() {
    this.#aborter.abort();
    // If this does not arrive, the server drops it in time.
    if (this.#path) this.#api.fetch(this.#path, { method: "DELETE", keepalive: true }).catch(() => {});
    this.#path = null;
  }

  /** A moment without the network must not cost minutes of reading. */
  async #get(part, query, tries = TRIES) {
    try {
      return await this.#api.fetch(this.#path + part, { query, signal: this.#aborter.signal });
    } catch (error) {
      if (!PASSING.has(error.status) || tries === 1) throw error;
      await new Promise((resolve) => setTimeout(resolve, 1000));
      return this.#get(part, query, tries - 1);
    }
  }
}

function formatsFor({ fields, tables }) {
  const [hasFields, hasTables] = [fields, tables].map((some) => Object.keys(some).length > 0);
  return [hasFields ? "fields-csv" : "csv", ...(hasTables ? ["rows-csv"] : [])];
}
