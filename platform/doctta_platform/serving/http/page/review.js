// The review page: signing in, and choosing a model and a dataset. The key lasts as long as the tab.

import { Api } from "./api.js";
import { Desk } from "./desk.js";
import { counted, element, fill, sentence } from "./dom.js";
import { draftsOf, removeOldDrafts } from "./drafts.js";
import { Source } from "./source.js";

const part = (id) => document.getElementById(id);
const desk = new Desk(opened);
let api;

/** The address says what is open, after the #, which browsers send to no server. */
function opened(name) {
  const place = { model: part("model").value, dataset: part("dataset").value, ...(name && { document: name }) };
  history.replaceState(null, "", `#${new URLSearchParams(place)}`);
  if (name) showQueue(false);
}

function showQueue(isShown) {
  part("desk").classList.toggle("with-queue", isShown);
  part("show-queue").setAttribute("aria-expanded", isShown);
}

async function signIn(key, tenant) {
  api = new Api(key, tenant);
  const { models, datasets } = await api.ask("review");
  Object.assign(sessionStorage, { apiKey: api.key, tenant: api.tenant });
  const wanted = new URLSearchParams(location.hash.slice(1));
  const options = (names, chosen) => names.map((name) => element("option", { selected: name === chosen }, name));
  fill(part("model"), options(models, wanted.get("model")));
  fill(part("dataset"), options(datasets.map((one) => one.name), wanted.get("dataset")));
  [part("sign-in").hidden, part("desk").hidden, part("key").value] = [true, false, ""];
  if (!models.length) desk.showMessage("No model serves yet, so there is nothing to check.");
  else if (!datasets.length) desk.showMessage("There are no documents yet.");
  else begin(wanted.get("dataset") === part("dataset").value && wanted.get("document"));
}

function begin(name) {
  desk.begin(new Source(api, part("model").value, part("dataset").value), name);
}

/** A server without keys answers a request that has none, and needs the tenant's name instead. */
async function askWho(error) {
  const needsKey = await new Api("").ask("review").then(() => false, () => true);
  [part("sign-in").hidden, part("key-label").hidden, part("tenant-label").hidden] = [false, !needsKey, needsKey];
  part("sign-in-error").textContent = error ? sentence(error.message) : "";
  part(needsKey ? "key" : "tenant").focus();
}

function signOut() {
  const drafts = draftsOf(api.tenant);
  if (drafts.length && !confirm(`Your changes to ${counted(drafts.length, "document")} are not saved. Throw them away?`)) return;
  for (const { draft } of drafts) draft.remove();
  sessionStorage.clear();
  location.reload();
}

part("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(part("key").value, part("tenant").value.trim()).catch(askWho);
});
for (const id of ["model", "dataset"]) part(id).addEventListener("change", () => begin());
part("show-queue").addEventListener("click", () => showQueue(!part("desk").classList.contains("with-queue")));
part("show-help").addEventListener("click", () => part("help").showModal());
part("sign-out").addEventListener("click", signOut);

removeOldDrafts();
if (sessionStorage.tenant) signIn(sessionStorage.apiKey, sessionStorage.tenant).catch(askWho);
else askWho();
