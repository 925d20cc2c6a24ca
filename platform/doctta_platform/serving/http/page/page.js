// A document's words only ever become text nodes, never markup. The key stays in this page's memory.
"use strict";

const field = (id) => document.getElementById(id);
const SVG_TAGS = new Set(["svg", "image", "rect", "text", "g"]);
let versions = [];
let chosenFiles = [];
let latestTurn = 0;

function element(tag, attributes, ...children) {
  const made = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

async function ask(path, body) {
  const key = field("key").value.trim();
  const tenant = key ? key.split(".")[1] || "unknown" : field("tenant").value.trim();
  const response = await fetch(`v1/tenants/${encodeURIComponent(tenant)}/${path}`, {
    method: body ? "POST" : "GET",
    headers: key ? { Authorization: `Bearer ${key}` } : {},
    body,
  });
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

// Only the latest action may change the page, whichever answer comes last.
async function inTurn(waiting, work) {
  const turn = ++latestTurn;
  const say = (text, kind) => Object.assign(field("status"), { textContent: text, className: kind });
  say(waiting, "");
  field("results").replaceChildren();
  try {
    const finish = await work();
    if (turn === latestTurn) say(finish() ?? "", "");
  } catch (error) {
    if (turn === latestTurn) say(error.message, "error");
  }
}

async function listModels() {
  field("tenant-label").hidden = Boolean(field("key").value.trim());
  field("model").replaceChildren();
  versions = [];
  await inTurn("", async () => {
    const listed = await ask("models");
    return () => {
      versions = listed;
      const names = versions.filter((one) => one.serving).map((one) => one.model);
      field("model").append(...names.map((name) => element("option", {}, name)));
      field("model").disabled = !names.length;
      return names.length ? "" : "No model serves yet.";
    };
  });
  predict();
}

// The serving version beside its source; or, if the source serves, beside its newest adaptation.
function pairOf(name) {
  const own = versions.filter((one) => one.model === name);
  const serving = own.find((one) => one.serving);
  if (serving.kind === "adapted") return [own.find((one) => one.version === serving.parent), serving];
  return [serving, own.findLast((one) => one.kind === "adapted" && one.parent === serving.version)];
}

function predict() {
  const name = field("model").value;
  if (!name || !chosenFiles.length) return;
  const form = new FormData();
  for (const file of chosenFiles) form.append("file", file);
  if (field("question").value.trim()) form.append("question", field("question").value);
  inTurn("Reading…", async () => {
    const pair = pairOf(name).filter(Boolean);
    const path = (one) => `models/${name}/predict?all=true&draw=true&version=${one.version}`;
    const results = await Promise.all(pair.map((one) => ask(path(one), form)));
    return () => field("results").append(...pair.map((one, n) => column(one, results[n])));
  });
}

function column(version, results) {
  const kind = version.kind === "adapted" ? "Adapted" : "Source";
  const title = `${kind}: version ${version.version}${version.serving ? ", serving" : ""}`;
  const parts = results.flatMap((result) => [...result.sheets.map(drawing), table(result)]);
  return element("section", {}, element("h2", {}, title), ...parts);
}

function drawing({ width, height, image, words, marks }) {
  const page = image
    ? [element("image", { width, height, href: `data:image/jpeg;base64,${image}`, preserveAspectRatio: "none" })]
    : words.map(({ text, box: [left, top, right, bottom] }) =>
        element("text", { x: left, y: bottom - (bottom - top) / 5, "font-size": bottom - top,
          textLength: right - left, lengthAdjust: "spacingAndGlyphs" }, text));
  const drawn = marks.map(({ label, colour, boxes }) =>
    element("g", { class: "mark", fill: colour },
      ...boxes.map(([left, top, right, bottom]) =>
        element("rect", { x: left - 2, y: top - 1, width: right - left + 4, height: bottom - top + 2,
          stroke: colour, "stroke-width": 2, "fill-opacity": 0.18 })),
      element("text", { x: boxes[0][0], y: boxes[0][1] - 3, "font-size": 15 }, label)));
  return element("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The page" },
    ...page, ...drawn);
}

function table(result) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const rows = [...result.entities, ...result.answers].map((one) =>
    row("td", [one.label ?? one.question, one.text, one.confidence.toFixed(2)]));
  return element("table", {}, row("th", ["label", "text", "confidence"]), ...rows);
}

function choose(files) {
  chosenFiles = [...files];
  if (field("model").value) predict();
  else listModels();
}

field("key").addEventListener("input", listModels);
field("tenant").addEventListener("change", listModels);
for (const id of ["model", "question"]) field(id).addEventListener("change", predict);
field("file").addEventListener("change", (event) => choose(event.target.files));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  choose(event.dataTransfer.files);
});
