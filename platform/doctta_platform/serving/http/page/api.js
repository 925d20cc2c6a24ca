// A tenant's routes, as a page calls them.

/** `status` is 0 if the server was not reached. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export class Api {
  /** A key names its tenant. `tenant` is for a server that asks for no keys. */
  constructor(pasted, tenant = "default") {
    // A key from an email or a chat often comes with quotes, spaces or a full stop.
    this.key = pasted.match(/doctta(\.[\w-]+){3}/)?.[0] ?? pasted.replace(/[^!-~]/g, "");
    this.tenant = this.key ? this.key.split(".")[1] || "unknown" : tenant;
  }

  /** Gives the answer's JSON. `options` are those of `fetch`, and `query` and `json`. */
  async ask(path, options = {}) {
    return (await this.fetch(path, options)).json();
  }

  async fetch(path, { query = {}, json, ...options } = {}) {
    const url = new URL(`../v1/tenants/${encodeURIComponent(this.tenant)}/${path}`, import.meta.url);
    url.search = new URLSearchParams(query);
    const headers = this.key ? { Authorization: `Bearer ${this.key}` } : {};
    if (json) {
      headers["Content-Type"] = "application/json";
      options.body = JSON.stringify(json);
    }
    const method = options.body ? "POST" : "GET";
    const response = await fetch(url, { method, headers, ...options }).catch((error) => {
      throw error.name === "AbortError" ? error : new ApiError(0, "the server cannot be reached");
    });
    if (response.ok) return response;
    if (response.status === 401) throw new ApiError(401, "this is not a valid key, or it was revoked");
    const problem = await response.json().catch(() => ({}));
    throw new ApiError(response.status, problem.message ?? `the server answered ${response.status}`);
  }
}
