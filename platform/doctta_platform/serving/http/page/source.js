// The review routes of one model and one dataset.

export class Source {
  #path;
  #query;

  constructor(api, model, dataset) {
    Object.assign(this, { api, model, dataset, names: [api.tenant, dataset, model] });
    this.#path = `models/${model}/review/${dataset}`;
    // By it, the server keeps this tab's document from other clerks' queues.
    sessionStorage.seat ??= Math.random().toString(36).slice(2);
    this.#query = { seat: sessionStorage.seat };
  }

  queue() {
    return this.api.ask(this.#path, { query: this.#query });
  }

  document(name) {
    return this.api.ask(`${this.#path}/${encodeURIComponent(name)}`, { query: this.#query });
  }

  correct(name, json) {
    return this.api.ask(`${this.#path}/${encodeURIComponent(name)}`, { method: "PUT", json });
  }

  learn() {
    return this.api.ask(`models/${this.model}/learn`, { json: { from: this.dataset } });
  }

  job(id) {
    return this.api.ask(`jobs/${id}`);
  }
}
