// Making elements. Strings only ever become text nodes and attribute values, never markup.

const SVG_TAGS = new Set(["svg", "image", "rect", "text", "g"]);

/** Attributes named `on…` are listeners. Attributes and children that are false or null are left out. */
export function element(tag, attributes = {}, ...children) {
  const made = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (isPresent(value)) made.setAttribute(name, value === true ? "" : value);
  }
  return fill(made, ...children);
}

/** Replaces its children. Lists among them are flattened. */
export function fill(parent, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity).filter(isPresent)) fragment.append(child);
  parent.replaceChildren(fragment);
  return parent;
}

export function button(text, onclick, attributes = {}) {
  return element("button", { type: "button", onclick, ...attributes }, text);
}

/** One of the server's lower-case phrases, as a sentence. */
export function sentence(phrase) {
  return phrase.charAt(0).toUpperCase() + phrase.slice(1) + (/[.?!]$/.test(phrase) ? "" : ".");
}

export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function isPresent(value) {
  return value !== false && value !== null && value !== undefined;
}
