// Each thread's states over time. The first row is the axis, which stays put.
/* global Rows, ROW, fitName, fitText, showTip, themeColour */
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

// A title loses its middle, since threads differ by the rank at its start or the id at its end.
function fitTitle(title, columns) {
  if (title.length <= columns || columns < 8) return fitText(title, columns);
  const tail = Math.floor(columns / 2) - 1;
  return fitText(title, columns - tail) + title.slice(-tail).replace(/^[\udc00-\udfff]/, "");
}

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
    this.takeKeys({ pickRange, pickThread });
  }

  // The cursor is at a thread and a step of time. Shift spans a range from where it began.
  takeKeys({ pickRange, pickThread }) {
    const STEPS = 50;
    const at = { row: 1, step: 0 };
    let anchor = null;
    const xOf = (step) => this.left + (step / STEPS) * this.span;
    const show = () => {
      at.row = Math.max(1, Math.min(at.row, this.threads.length));
      const x = Math.min(xOf(at.step), this.rows.width - 3);
      this.rows.mark({ x: 0, row: at.row, width: x + 1 });
      return { x: x + 1, y: ROW, row: at.row };
    };
    const down = (rows) => () => {
      at.row += rows;
      this.rows.reveal(this.describe(show()));
    };
    const along = (steps) => (event) => {
      anchor = event.shiftKey ? (anchor ?? at.step) : null;
      at.step = Math.max(0, Math.min(STEPS, at.step + steps));
      this.rows.reveal(this.describe(show()));
      if (anchor === null) return;
      const [from, to] = [Math.min(anchor, at.step), Math.max(anchor, at.step)].map((step) =>
        this.timeAt(xOf(step)));
      pickRange(from < to ? { from, to } : null);
    };
    const pick = (adding) => () => {
      const thread = this.threadAt(show());
      if (thread) pickThread(thread, adding);
    };
    this.rows.element.addEventListener("focus", show);
    this.rows.onKeys({
      "ArrowUp": down(-1), "ArrowDown": down(1), "ArrowLeft": along(-1), "ArrowRight": along(1),
      "Enter": pick(false), " ": pick(true), "Backspace": () => pickRange(null),
    });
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
    const { labels, labelOf, guessed, offsets, paths, doings } = this.model;
    const time = this.timeAt(place.x);
    const runs = thread.runs;
    let i = 0;
    while (i < runs.length && runs[i] + runs[i + 1] <= time) i += 5;
    const heading = `${thread.title} at ${this.seconds(time)} s`;
    if (!(runs[i] <= time)) return `${heading}: no sample`;
    const stack = paths.subarray(offsets[runs[i + 3]], offsets[runs[i + 3] + 1]);
    const names = Array.from(stack.subarray(0, 8), (site) =>
      fitName(labels[labelOf[site]], 90) + (guessed[site] ? " (guessed)" : ""));
    if (stack.length > names.length) names.push("…");
    return `${heading}: ${doings[runs[i + 4]]}\n${names.join("\n")}`;
  }

  // A thread's row: an image one pixel high, and the stretches of one activity. A pixel shows any
  // state in it other than sleep, so that a short burst of work is not lost in a long profile.
  strip(thread) {
    const known = this.strips.get(thread);
    if (known?.image.width === this.span) return known;
    const { states } = this.model;
    const pixels = new Int32Array(this.span).fill(-1);
    const runs = thread.runs;
    for (let i = 0; i < runs.length; i += 5) {
      const first = Math.floor(this.xOf(runs[i]) - this.left);
      const end = Math.max(first + 1, Math.round(this.xOf(runs[i] + runs[i + 1]) - this.left));
      for (let x = first; x < end; x++) {
        if (pixels[x] < 0 || states[pixels[x]] === "sleeping") pixels[x] = runs[i + 4];
      }
    }
    const image = Object.assign(document.createElement("canvas"), { width: this.span, height: 1 });
    const context = image.getContext("2d");
    const stretches = [];
    for (let first = 0, x = 1; x <= pixels.length; x++) {
      const activity = pixels[first];
      if (pixels[x] === activity) continue;
      context.fillStyle = STATE_COLOURS[states[activity]] ?? "transparent";
      context.fillRect(first, 0, x - first, 1);
      if (activity >= 0 && x - first > 120) stretches.push({ first, width: x - first, activity });
      first = x;
    }
    return this.strips.set(thread, { image, stretches }).get(thread);
  }

  paintThread(context, thread, y) {
    const { rows, left, model: { states, doings } } = this;
    const { image, stretches } = this.strip(thread);
    context.globalAlpha = this.kept.has(thread) ? 1 : 0.3;
    context.fillStyle = themeColour("--ink");
    rows.write(context, thread.title, 0, y, left - 8, fitTitle);
    context.drawImage(image, left, y + 2, this.span, ROW - 4);
    for (const { first, width, activity } of stretches) {
      if (doings[activity] === states[activity]) continue;
      context.fillStyle = ["running", "sleeping"].includes(states[activity]) ? "#111" : "#fff";
      rows.write(context, doings[activity], left + first + 4, y, width - 8);
    }
  }

  paint(context) {
    const { rows } = this;
    if (this.span <= 0) return;
    context.imageSmoothingEnabled = false;
    for (let row = Math.max(1, rows.firstRow); row <= rows.lastRow && row < rows.count; row++) {
      this.paintThread(context, this.threads[row - 1], row * ROW);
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
