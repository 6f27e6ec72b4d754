// The flame graph, hanging from its root.
/* global Rows, ROW, showTip, themeColour */
/* global fitName, fitText, percent, samplesInWords, shareInWords */
/* exported Graph */

const FOUND_COLOUR = "#e879f9";

class Graph {
  constructor(element, model, { zoom }) {
    this.model = model;
    this.rows = new Rows(element, (context) => this.paint(context));
    this.shades = [];
    this.boxes = [];
    const canvas = this.rows.canvas;
    canvas.addEventListener("pointermove", (event) => {
      const frame = this.frameAt(event);
      showTip(event, frame && this.describe(frame));
    });
    canvas.addEventListener("click", (event) => {
      const frame = this.frameAt(event);
      if (frame) zoom((this.cursor = frame));
    });
    const move = (to) => () => this.reveal(to(this.cursor) ?? this.cursor, { tip: true });
    const zoomTo = (to) => () => zoom((this.cursor = to()));
    this.rows.onKeys({
      ArrowUp: move((frame) => frame.parent),
      ArrowDown: move((frame) => this.shownBelow(frame).sort((a, b) => b.count - a.count)[0]),
      ArrowLeft: move((frame) => this.beside(frame, -1)),
      ArrowRight: move((frame) => this.beside(frame, 1)),
      Enter: zoomTo(() => this.cursor),
      Backspace: zoomTo(() => this.focus.parent ?? this.focus),
    });
  }

  show(tree, focus, found, { depth, matched, foundAt }) {
    Object.assign(this, { tree, focus, found, matched, foundAt });
    if (!this.isShown(this.cursor)) this.cursor = focus;
    this.rows.draw(depth + 1);
    this.rows.mark(this.placeOf(this.cursor));
  }

  // Frames that share samples lie on one path from the root.
  isShown(frame) {
    const { tree, focus } = this;
    return frame?.tree === tree && frame.count > 0 &&
      frame.first < focus.end && focus.first < frame.end;
  }

  shownBelow(frame) {
    return this.tree.children(frame).filter((child) => this.isShown(child));
  }

  // The next frame of the same row, to the left (-1) or to the right (1).
  beside(frame, side) {
    const farthestFirst = (parent) =>
      (side < 0 ? this.shownBelow(parent) : this.shownBelow(parent).reverse());
    for (let passed = frame; passed.parent; passed = passed.parent) {
      const siblings = farthestFirst(passed.parent);
      const pending = siblings.slice(0, siblings.indexOf(passed));
      while (pending.length > 0) {
        const next = pending.pop();
        if (next.depth === frame.depth) return next;
        for (const child of farthestFirst(next)) pending.push(child);
      }
    }
    return null;
  }

  placeOf(frame) {
    const { focus, rows, tree: { countsBefore } } = this;
    if (frame.depth <= focus.depth) return { x: 0, row: frame.depth, width: rows.width };
    const scale = rows.width / focus.count;
    const x = (countsBefore[frame.first] - countsBefore[focus.first]) * scale;
    return { x, row: frame.depth, width: frame.count * scale };
  }

  reveal(frame, { tip }) {
    this.cursor = frame;
    this.rows.mark(this.placeOf(frame));
    this.rows.reveal(tip && this.describe(frame));
  }

  // Scrolls to the match that is nearest to the root, or else to the mark of a narrow one.
  revealMatch() {
    let fallback = null;
    for (let row = [this.tree.root]; row.length > 0;) {
      const leads = row.flatMap((frame) => this.shownBelow(frame))
        .filter((frame) => this.hidesMatch(frame)).sort((a, b) => b.count - a.count);
      row = leads.filter((frame) => this.placeOf(frame).width >= 1);
      fallback ??= leads[row.length];
      const match = row.find((frame) => this.found[frame.label]);
      if (match) return this.reveal(match, { tip: false });
    }
    if (fallback) this.reveal(fallback, { tip: false });
  }

  frameAt(event) {
    const { x, row } = this.rows.place(event);
    const hit = (box) => box.frame.depth === row && box.x <= x && x < box.x + box.width;
    return this.boxes.find(hit)?.frame;
  }

  name(frame) {
    return frame.parent ? this.model.labels[frame.label] : "all";
  }

  describe(frame) {
    const { homes, guessed } = this.model.origins(frame.sites);
    const where = homes.slice(0, 8).map(([home, count]) =>
      (homes.length > 1 ? `${home} (${samplesInWords(count)})` : home)).join(", ");
    const waiting = frame.waiting > 0 ? `; ${percent(frame.waiting, frame.count)} waiting` : "";
    const doubt = guessed < frame.count ? ` in ${samplesInWords(guessed)}` : "";
    return `${this.name(frame).slice(0, 2000)}${where && `  ${where}`}\n` +
      shareInWords(frame, this.tree.root) + waiting +
      (guessed > 0 ? `\nGuessed by a scan of the stack${doubt}` : "");
  }

  // The shade comes from the name, so that a function looks the same wherever it stands.
  colour(frame) {
    const name = this.name(frame);
    if (this.found[frame.label]) return FOUND_COLOUR;
    if (name === "[truncated]" || name === "[no stack]") return "#ccc";
    if (this.shades[frame.label] === undefined) {
      let hash = 2166136261;
      for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 16777619);
      this.shades[frame.label] = (hash >>> 8) % 56;
    }
    const shade = this.shades[frame.label];
    if (name.endsWith("_[k]")) return `rgb(${190 + shade / 2},${165 + shade / 2},235)`;
    if (2 * frame.waiting > frame.count) return `rgb(${135 + shade},${180 + shade / 2},240)`;
    return `rgb(250,${145 + shade},${85 + shade / 2})`;
  }

  paintBox(context, box) {
    const { frame, x, width } = box;
    if (frame.depth < this.rows.firstRow || frame.depth > this.rows.lastRow) return;
    this.boxes.push(box);
    const guessed = frame.doubtful && this.model.origins(frame.sites).guessed > 0;
    const rect = [x, frame.depth * ROW, width > 3 ? width - 1 : width, ROW - 1];
    context.fillStyle = this.colour(frame);
    context.fillRect(...rect);
    if (guessed) {
      context.save();
      this.paintDoubt(context, rect);
    }
    if (width >= 16) {
      const fit = frame.label < this.model.frameLabels ? fitName : fitText;
      context.fillStyle = "#111";
      this.rows.write(context, this.name(frame), x + 3, frame.depth * ROW, width - 6, fit);
    }
    if (guessed) context.restore();
  }

  // Pale, dashed and in italics.
  paintDoubt(context, [x, y, width, height]) {
    context.fillStyle = "#fff9";
    context.fillRect(x, y, width, height);
    context.strokeStyle = "#333";
    context.setLineDash([3, 2]);
    context.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
    context.font = `italic ${context.font}`;
  }

  // Whether the search has found something in `frame` or below it.
  hidesMatch(frame) {
    return this.matched.count > 0 &&
      frame.entries.some((entry) => this.foundAt[entry] >= frame.depth);
  }

  paint(context) {
    const { rows, focus } = this;
    const faint = themeColour("--rule");
    this.boxes = [];
    if (focus.count === 0) {
      context.fillStyle = themeColour("--faint");
      rows.write(context, "No sample to show.", 0, 0, rows.width);
      return;
    }
    context.globalAlpha = 0.6;
    for (let frame = focus.parent; frame; frame = frame.parent) {
      this.paintBox(context, { frame, x: 0, width: rows.width });
    }
    context.globalAlpha = 1;
    const scale = rows.width / focus.count;
    const pending = [{ frame: focus, x: 0, width: rows.width }];
    const marks = [];
    while (pending.length > 0) {
      const box = pending.pop();
      this.paintBox(context, box);
      if (box.frame.depth >= rows.lastRow) continue;
      // Frames under a pixel are drawn together in grey: a gap would read as the caller's own time.
      const y = (box.frame.depth + 1) * ROW;
      let x = box.x;
      let narrow = 0;
      const paintNarrow = () => {
        context.fillStyle = faint;
        context.fillRect(x - narrow, y, narrow, ROW - 1);
        narrow = 0;
      };
      for (const frame of this.tree.children(box.frame)) {
        const width = frame.count * scale;
        if (width < 1) {
          narrow += width;
          if (this.hidesMatch(frame)) marks.push([x, y]);
        } else {
          if (narrow > 0) paintNarrow();
          pending.push({ frame, x, width });
        }
        x += width;
      }
      if (narrow > 0) paintNarrow();
    }
    context.fillStyle = FOUND_COLOUR;
    for (const [x, y] of marks) context.fillRect(Math.floor(x), y, 1, ROW - 1);
  }
}
