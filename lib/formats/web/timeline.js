// Each thread's states over time. The first row is the axis, which stays put.
/* global Rows, ROW, fitName, showTip, themeColour */
/* exported Timeline, STATE_COLOURS */

const STATE_COLOURS = {
  running: "#f5903d",
  sleeping: "#bcd3f5",
  uninterruptible: "#d1242f",
  stopped: "#8250df",
  traced: "#bf3989",
  frozen: "#1b9aaa",
  unknown: "#b1b8c0",
};

class Timeline {
  constructor(element, model, { pickRange, pickThread }) {
    this.model = model;
    this.rows = new Rows(element, (context) => this.paint(context));
    this.strips = new Map();
    let grip = null;
    const canvas = this.rows.canvas;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      const place = this.rows.place(event);
      if (place.x >= this.left) {
        grip = place.x;
        canvas.setPointerCapture(event.pointerId);
      } else if (this.threadAt(place)) {
        pickThread(this.threadAt(place), event.ctrlKey || event.metaKey || event.shiftKey);
      }
    });
    const drag = (event) => {
      const x = this.rows.place(event).x;
      const [from, to] = [Math.min(grip, x), Math.max(grip, x)].map((edge) => this.timeAt(edge));
      pickRange(Math.abs(x - grip) < 3 ? null : { from, to });
    };
    canvas.addEventListener("pointermove", (event) => {
      showTip(event, grip === null ? this.describe(this.rows.place(event)) : "");
      if (grip !== null) drag(event);
    });
    canvas.addEventListener("pointerup", (event) => grip !== null && drag(event));
    canvas.addEventListener("lostpointercapture", () => (grip = null));
  }

  get left() {
    return Math.floor(Math.min(230, this.rows.width / 3));
  }

  get span() {
    return this.rows.width - this.left;
  }

  // `threads` are listed; those that are not `kept` are dimmed.
  show(threads, kept, range) {
    Object.assign(this, { threads, kept: new Set(kept), range });
    this.rows.draw(threads.length + 1);
  }

  seconds(time) {
    const digits = Math.max(0, Math.ceil(8.5 - Math.log10(this.model.end - this.model.start)));
    return (time / 1e6).toFixed(digits);
  }

  timeAt(x) {
    const { start, end } = this.model;
    return start + Math.min(1, Math.max(0, (x - this.left) / this.span)) * (end - start);
  }

  xOf(time) {
    const { start, end } = this.model;
    return this.left + ((time - start) / (end - start)) * this.span;
  }

  threadAt({ y, row }) {
    return y < ROW ? undefined : this.threads[row - 1];
  }

  describe(place) {
    const thread = this.threadAt(place);
    if (!thread || place.x < this.left) return thread?.title;
    const { labels, offsets, paths, states } = this.model;
    const time = this.timeAt(place.x);
    const runs = thread.runs;
    let i = 0;
    while (i < runs.length && runs[i] + runs[i + 1] <= time) i += 5;
    const heading = `${thread.title} at ${this.seconds(time)} s`;
    if (!(runs[i] <= time)) return `${heading}: no sample`;
    const stack = paths.subarray(offsets[runs[i + 3]], offsets[runs[i + 3] + 1]);
    const names = Array.from(stack.subarray(0, 8), (label) => fitName(labels[label], 90));
    if (stack.length > names.length) names.push("…");
    return `${heading}: ${states[runs[i + 4]]}\n${names.join("\n")}`;
  }

  // A thread's row, one pixel high. A pixel shows any state in it other than sleep, so that a short
  // burst of work is not lost in a long profile.
  strip(thread) {
    const known = this.strips.get(thread);
    if (known?.width === this.span) return known;
    const { states } = this.model;
    const sleeping = states.indexOf("sleeping");
    const pixels = new Int8Array(this.span).fill(-1);
    const runs = thread.runs;
    for (let i = 0; i < runs.length; i += 5) {
      const first = Math.floor(this.xOf(runs[i]) - this.left);
      const end = Math.max(first + 1, Math.round(this.xOf(runs[i] + runs[i + 1]) - this.left));
      for (let x = first; x < end; x++) {
        if (pixels[x] < 0 || pixels[x] === sleeping) pixels[x] = runs[i + 4];
      }
    }
    const strip = Object.assign(document.createElement("canvas"), { width: this.span, height: 1 });
    const context = strip.getContext("2d");
    for (let first = 0, x = 1; x <= pixels.length; x++) {
      if (pixels[x] === pixels[first]) continue;
      context.fillStyle = STATE_COLOURS[states[pixels[first]]] ?? "transparent";
      context.fillRect(first, 0, x - first, 1);
      first = x;
    }
    this.strips.set(thread, strip);
    return strip;
  }

  paint(context) {
    const { rows } = this;
    if (this.span <= 0) return;
    context.imageSmoothingEnabled = false;
    context.fillStyle = themeColour("--ink");
    for (let row = Math.max(1, rows.firstRow); row <= rows.lastRow && row < rows.count; row++) {
      const thread = this.threads[row - 1];
      context.globalAlpha = this.kept.has(thread) ? 1 : 0.3;
      rows.write(context, thread.title, 0, row * ROW, this.left - 8);
      context.drawImage(this.strip(thread), this.left, row * ROW + 2, this.span, ROW - 4);
    }
    context.globalAlpha = 1;
    context.translate(0, rows.top);
    this.paintAxis(context);
    if (!this.range) return;
    const [from, to] = [this.xOf(this.range.from), this.xOf(this.range.to)];
    context.fillStyle = themeColour("--accent");
    context.fillRect(from - 1, 0, 2, rows.height);
    context.fillRect(to - 1, 0, 2, rows.height);
    context.globalAlpha = 0.65;
    context.fillStyle = themeColour("--paper");
    context.fillRect(this.left, ROW, from - 1 - this.left, rows.height);
    context.fillRect(to + 1, ROW, rows.width - to, rows.height);
  }

  paintAxis(context) {
    const { start, end } = this.model;
    context.fillStyle = themeColour("--paper");
    context.fillRect(0, 0, this.rows.width, ROW);
    context.fillStyle = themeColour("--faint");
    const least = ((end - start) / this.span) * 90;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => power * factor >= least);
    const first = Math.ceil(start / step);
    for (let i = 0; i < this.span && (first + i) * step < end; i++) {
      const time = (first + i) * step;
      const x = Math.round(this.xOf(time));
      const text = `${Number((time / 1e6).toFixed(6))} s`;
      context.fillRect(x, 4, 1, ROW - 4);
      const fits = x + 4 + text.length * this.rows.letter < this.rows.width;
      if (fits) context.fillText(text, x + 4, 13);
    }
  }
}
