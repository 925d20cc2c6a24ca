// Where a document's words stand. A box is [left, top, right, bottom], in its sheet's units.

export class Layout {
  constructor(sheets) {
    /** Each is {index, text, box, page, line, place}, by its index in the document. */
    this.words = new Map();
    /** Of all the pages, from the top. Each is a list of words, from the left. */
    this.lines = [];
    sheets.forEach((sheet, page) => {
      for (const line of linesOf(sheet.words)) {
        const placed = line.map((word, place) => ({ ...word, page, line: this.lines.length, place }));
        for (const word of placed) this.words.set(word.index, word);
        this.lines.push(placed);
      }
    });
  }

  textOf(indices) {
    return this.#at(indices).map((word) => word.text).join(" ");
  }

  /** One {page, box} for each run of them that stand side by side. */
  boxesOf(indices) {
    const runs = [];
    for (const word of this.#at(indices)) {
      const last = runs.at(-1)?.at(-1);
      if (last?.line === word.line && Math.abs(last.place - word.place) === 1) runs.at(-1).push(word);
      else runs.push([word]);
    }
    return runs.map((words) => ({ page: words[0].page, box: around(words.map((one) => one.box)) }));
  }

  /** The nearest word within `reach` of a point, if there is one. */
  wordAt(page, [x, y], reach) {
    const distance = ({ box: [left, top, right, bottom] }) =>
      Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
    return least(this.#on(page).filter((word) => distance(word) <= reach), distance);
  }

  /** The indices of the words whose middle a box crosses, so that it spares the lines that it grazes. */
  wordsIn(page, [left, top, right, bottom]) {
    const isCrossed = ({ box }) => {
      const margin = (box[3] - box[1]) / 3;
      return box[0] <= right && left <= box[2] && box[1] + margin <= bottom && top <= box[3] - margin;
    };
    return inOrder(this.#on(page).filter(isCrossed).map((word) => word.index));
  }

  /** The word one step across or down. At the document's edge, the same word. */
  beside(word, across, down) {
    if (down) {
      const offset = (other) => Math.abs(centreOf(other.box)[0] - centreOf(word.box)[0]);
      return least(this.lines[word.line + down] ?? [word], offset);
    }
    return this.lines[word.line][word.place + across] ?? this.lines[word.line + across]?.at(across > 0 ? 0 : -1) ?? word;
  }

  #at(indices) {
    return indices.map((index) => this.words.get(index)).filter(Boolean);
  }

  #on(page) {
    return this.lines.filter((line) => line[0].page === page).flat();
  }
}

export function around(boxes) {
  const side = (pick, n) => boxes.reduce((best, box) => pick(best, box[n]), boxes[0][n]);
  return [side(Math.min, 0), side(Math.min, 1), side(Math.max, 2), side(Math.max, 3)];
}

export function centreOf([left, top, right, bottom]) {
  return [(left + right) / 2, (top + bottom) / 2];
}

/** The document's own order, which holds for scripts that run from the right too. */
export function inOrder(indices) {
  return [...new Set(indices)].sort((one, other) => one - other);
}

function linesOf(words) {
  const lines = [];
  for (const word of words.toSorted((one, other) => centreOf(one.box)[1] - centreOf(other.box)[1])) {
    const first = lines.at(-1)?.[0];
    if (first && centreOf(word.box)[1] < first.box[3] && word.box[1] < centreOf(first.box)[1]) lines.at(-1).push(word);
    else lines.push([word]);
  }
  return lines.map((line) => line.sort((one, other) => one.box[0] - other.box[0]));
}

function least(items, measure) {
  return items.reduce((best, one) => (measure(one) < measure(best) ? one : best), items[0]);
}
