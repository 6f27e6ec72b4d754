// The flame graph, hanging from its root.
/* global Rows, ROW, showTip, percent, samplesInWords, themeColour */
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
      if (frame) zoom(frame);
    });
  }

  show(tree, focus, found, { depth, matched, foundAt }) {
    Object.assign(this, { tree, focus, found, matched, foundAt });
    this.rows.draw(depth + 1);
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
    const home = this.model.homes[frame.label];
    const waiting = frame.waiting > 0 ? `; ${percent(frame.waiting, frame.count)} waiting` : "";
    return `${this.name(frame).slice(0, 2000)}${home ? `  ${home}` : ""}\n` +
      `${samplesInWords(frame.count)}, ${percent(frame.count, this.tree.root.count)}${waiting}`;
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
    context.fillStyle = this.colour(frame);
    context.fillRect(x, frame.depth * ROW, width > 3 ? width - 1 : width, ROW - 1);
    if (width < 16) return;
    context.fillStyle = "#111";
    this.rows.write(context, this.name(frame), x + 3, frame.depth * ROW, width - 6);
  }

  // Whether the search has found something in `frame` or below it.
  hidesMatch(frame) {
    return this.matched > 0 && frame.entries.some((entry) => this.foundAt[entry] >= frame.depth);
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
