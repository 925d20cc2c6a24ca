// The page at `/`: a key, a model and a document go in. The key stays in this page's memory.

import { Api } from "./api.js";
import { counted, element, fill, sentence } from "./dom.js";
import { Prediction } from "./prediction.js";
import { Results } from "./results.js";

const TYPING_MILLISECONDS = 250;
// A calibrated version flags the values that are less likely than this to be right.
const PRECISION = 0.95;

const part = (id) => document.getElementById(id);
/** Of the last key that the server took. */
let api = null;
let files = [];
/** Whether they have yet to be read with success. */
let areWaiting = false;
let prediction = null;
let results = null;
let latestSignIn = 0;
let typing;

function say(text, kind = "") {
  Object.assign(part("status"), { textContent: text, className: kind });
}

/** Only the latest key counts, whichever answer comes last. */
async function signIn() {
  const turn = ++latestSignIn;
  const tried = new Api(part("key").value, part("tenant").value.trim());
  const { versions, error } = await tried.ask("models").then((versions) => ({ versions }), (error) => ({ error }));
  if (turn !== latestSignIn) return;
  if (!tried.key && error?.status === 401) return say("Paste your key to begin.");
  // Without a key, an answer means that this server asks for none.
  part("tenant-label").hidden = Boolean(tried.key);
  if (error) return say(sentence(error.message), "error");
  if (api && api.tenant !== tried.tenant) {
    clear();
    files = [];
    part("chosen").textContent = "";
  }
  api = tried;
  const hasModels = listModels(versions);
  if (!prediction) say(hasModels ? "" : "No model serves yet.");
  if (areWaiting && !prediction) predict();
}

function listModels(versions) {
  const names = versions.filter((one) => one.serving).map((one) => one.model);
  const chosen = part("model").value;
  fill(part("model"), names.map((name) => element("option", { selected: name === chosen }, name)));
  part("model").disabled = !names.length;
  return names.length > 0;
}

/** Asked for each time, as a version may have been promoted or rolled back meanwhile. */
function versionsOf(name) {
  return api.ask("models", { query: { name } });
}

/** The serving version, and the one that it was made from; or else the newest made from it. */
function toCompare(versions) {
  const serving = versions.find((one) => one.serving) ?? versions.at(-1);
  const parent = versions.find((one) => one.version === serving.parent);
  const child = versions.findLast((one) => one.parent === serving.version);
  return [serving, serving.kind === "adapted" ? parent : child ?? parent].filter(Boolean);
}

function clear() {
  prediction?.discard();
  results?.root.remove();
  prediction = results = null;
  fill(part("left-out"));
  part("progress").hidden = part("cancel").hidden = true;
}

async function predict() {
  const model = part("model").value;
  if (!model || !files.length) return;
  clear();
  const own = (prediction = new Prediction(api));
  showProgress({ status: "sending" });
  try {
    const query = toCompare(await versionsOf(model)).map((one) => ["version", one.version]);
    const state = await own.follow(model, form(), [...query, ["draw", true], ["precision", PRECISION]], showProgress);
    const [versions, ...answers] = await Promise.all([versionsOf(model), ...state.versions.map((one) => own.results(one))]);
    if (own === prediction) showOutcome(state, answers, versions);
  } catch (error) {
    if (own !== prediction) return;
    clear();
    if (error.name === "AbortError") say("Cancelled.");
    else say(sentence(error.message), "error");
  }
}

function form() {
  const made = new FormData();
  for (const file of files) made.append("file", file);
  made.append("question", part("question").value.trim());
  return made;
}

function showProgress({ status, pages, pages_read: read }) {
  const isReading = status === "reading" && read < pages;
  const others = { sending: "Sending…", reading: "Opening…", predicting: "Finding the values…" };
  say(isReading ? `Reading page ${read + 1} of ${pages}…` : others[status]);
  if (pages) Object.assign(part("progress"), { max: pages, value: read });
  else part("progress").removeAttribute("value");
  part("progress").hidden = false;
  part("cancel").hidden = status === "predicting";
}

function showOutcome({ status, pages, pages_read: read, left_out: leftOut, notes, error }, answers, versions) {
  clear();
  areWaiting = Boolean(error);
  const amount = read < pages ? `${read} of ${counted(pages, "page")}` : counted(read, "page");
  // A file's name keeps its case.
  if (error) say(files.some((one) => error.message.startsWith(one.name)) ? `${error.message}.` : sentence(error.message), "error");
  else if (status === "cancelled") say(read ? `Cancelled after ${amount}.` : "Cancelled.");
  else say(`Read ${amount}.`);
  fill(part("left-out"), [...leftOut, ...notes].map((line) => element("li", {}, line)));
  if (!answers.length) return;
  results = new Results(answers, versions);
  part("left-out").after(results.root);
}

function choose(chosen) {
  if (!chosen.length) return;
  [files, areWaiting] = [[...chosen], true];
  // Or choosing the same file again would be no change.
  part("file").value = "";
  part("chosen").textContent = files.length > 3 ? counted(files.length, "file") : files.map((one) => one.name).join(", ");
  if (part("model").value) predict();
  else signIn();
}

async function lookAgain() {
  const shown = results;
  if (shown && !document.hidden) shown.describe(await versionsOf(part("model").value).catch(() => []));
}

part("key").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(signIn, TYPING_MILLISECONDS);
});
part("tenant").addEventListener("change", signIn);
for (const id of ["model", "question"]) part(id).addEventListener("change", predict);
part("file").addEventListener("change", (event) => choose(event.target.files));
part("cancel").addEventListener("click", () => prediction.cancel().catch((error) => say(sentence(error.message), "error")));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  choose(event.dataTransfer.files);
});
document.addEventListener("visibilitychange", lookAgain);
window.addEventListener("focus", lookAgain);
window.addEventListener("pagehide", () => prediction?.discard());
signIn();
