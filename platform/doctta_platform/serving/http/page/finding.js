// Finding what a person types among a document's words.

const MOST_PLACES = 6;
const MOST_WORDS = 60;

/** The runs of words that are the text, and then those that begin with it. Each is {words, isExact}. */
export function placesOf(text, layout) {
  const wanted = compact(text);
  if (!wanted) return [];
  const words = [...layout.words.values()].sort((one, other) => one.index - other.index);
  const texts = words.map((word) => compact(word.text));
  const places = words.flatMap((_, start) => {
    let [run, end] = ["", start];
    while (end < Math.min(words.length, start + MOST_WORDS) && run.length < wanted.length && wanted.startsWith(run)) {
      run += texts[end++];
    }
    if (!run.startsWith(wanted)) return [];
    return { words: words.slice(start, end).map((word) => word.index), isExact: run === wanted };
  });
  return places.sort((one, other) => other.isExact - one.isExact).slice(0, MOST_PLACES);
}

/**
 * The words that a typed text stands for, or none if that is in doubt: a wrong place would be taught.
 * `anchor` is where the value stood before. If a person chose that, they may be mending its spelling.
 */
export function wordsFor(text, places, anchor, layout) {
  const [typed, there] = [compact(text), compact(layout.textOf(anchor.words))];
  const exact = places.filter((place) => place.isExact);
  if (!typed) return [];
  if (typed === there) return anchor.words;
  if (exact.length) return exact.length === 1 ? exact[0].words : [];
  return there.includes(typed) || (anchor.isChosen && isMostlyAlike(typed, there)) ? anchor.words : [];
}

/** The few words before a place on its line, by which a person tells it from others. */
export function contextOf(words, layout) {
  const first = layout.words.get(words[0]);
  const before = layout.lines[first.line].slice(0, first.place).slice(-3).map((word) => word.text).join(" ");
  return before ? `after “${before}”` : `page ${first.page + 1}`;
}

function isMostlyAlike(one, other) {
  const agreeing = (at) => [...Array(one.length).keys()].filter((n) => one.at(at(n)) === other.at(at(n))).length;
  return 2 * Math.max(agreeing((n) => n), agreeing((n) => -1 - n)) > Math.max(one.length, other.length);
}

function compact(text) {
  return text.normalize("NFKC").toLowerCase().replace(/\s/g, "");
}
