// The flame graph's tree. An entry is a distinct stack, with its thread if threads are split.
//
// The entries under a frame lie together in `order`, so its count is a difference of two running
// sums, and a filter changes only those sums. A frame gets its children when it is first drawn wide
// enough to show them.
/* exported FrameTree */

class TreeFrame {
  constructor(tree, label, parent, first, end) {
    this.tree = tree;
    this.label = label;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
    this.first = first;
    this.end = end;
    this.children = null;
    this.doubtful = false; // guessed in some stack, which a filter may leave out
  }

  get count() {
    return this.tree.countsBefore[this.end] - this.tree.countsBefore[this.first];
  }

  get waiting() {
    return this.tree.waitingBefore[this.end] - this.tree.waitingBefore[this.first];
  }

  get running() {
    return this.tree.runningBefore[this.end] - this.tree.runningBefore[this.first];
  }

  // Its samples by site.
  get sites() {
    const counts = new Map();
    for (const entry of this.parent ? this.entries : []) {
      const [site, count] = [this.tree.siteBelow(entry, this.depth - 1), this.tree.counts[entry]];
      if (site >= 0 && count > 0) counts.set(site, (counts.get(site) ?? 0) + count);
    }
    return counts;
  }

  get entries() {
    return this.tree.order.subarray(this.first, this.end);
  }
}

// The samples of a run lie at even steps from its start.
function samplesWithin(start, length, count, from, to) {
  if (start >= to || start + length < from) return 0;
  if (length === 0 || (start >= from && start + length <= to)) return count;
  const steps = (time) => Math.ceil(((time - start) * count) / length);
  return Math.min(count, steps(to)) - Math.max(0, steps(from));
}

class FrameTree {
  constructor(model, split, reverse) {
    Object.assign(this, { model, split, reverse });
    this.stacks = [];
    this.threads = [];
    this.entriesOfRuns = new Map();
    const entryOfStack = new Int32Array(model.offsets.length).fill(-1);
    for (const thread of model.threads) {
      const firstOfThread = split ? this.stacks.length : 0;
      const entries = new Int32Array(thread.runs.length / 5);
      for (let run = 0; run < entries.length; run++) {
        const stack = thread.runs[5 * run + 3];
        if (entryOfStack[stack] < firstOfThread) {
          entryOfStack[stack] = this.stacks.push(stack) - 1;
          this.threads.push(thread.label);
        }
        entries[run] = entryOfStack[stack];
      }
      this.entriesOfRuns.set(thread, entries);
    }
    const size = this.stacks.length;
    this.order = new Int32Array(size).map((_, entry) => entry);
    this.counts = new Float64Array(size);
    this.waiting = new Float64Array(size);
    this.running = new Float64Array(size);
    this.countsBefore = new Float64Array(size + 1);
    this.waitingBefore = new Float64Array(size + 1);
    this.runningBefore = new Float64Array(size + 1);
    this.root = new TreeFrame(this, -1, null, 0, size);
  }

  // Counts the samples of these threads, in these activities, in this range of time.
  weigh(threads, activities, range) {
    const { counts, waiting, running, model: { waits, busy } } = this;
    const { from, to } = range ?? { from: -Infinity, to: Infinity };
    counts.fill(0);
    waiting.fill(0);
    running.fill(0);
    for (const thread of threads) {
      const runs = thread.runs;
      const entries = this.entriesOfRuns.get(thread);
      for (let run = 0, i = 0; run < entries.length; run++, i += 5) {
        if (!activities[runs[i + 4]]) continue;
        const count = samplesWithin(runs[i], runs[i + 1], runs[i + 2], from, to);
        counts[entries[run]] += count;
        if (waits[runs[i + 4]]) waiting[entries[run]] += count;
        if (busy[runs[i + 4]]) running[entries[run]] += count;
      }
    }
    this.sumUp(this.root);
  }

  sumUp({ first, end }) {
    const { order, counts, waiting, running, countsBefore, waitingBefore, runningBefore } = this;
    for (let at = first; at < end; at++) {
      countsBefore[at + 1] = countsBefore[at] + counts[order[at]];
      waitingBefore[at + 1] = waitingBefore[at] + waiting[order[at]];
      runningBefore[at + 1] = runningBefore[at] + running[order[at]];
    }
  }

  // The label that follows a frame at `depth` in an entry, or -1.
  labelBelow(entry, depth) {
    if (this.split && depth === 0) return this.threads[entry];
    return this.model.labelOf[this.siteBelow(entry, depth)] ?? -1;
  }

  // The same for its site. A thread has none.
  siteBelow(entry, depth) {
    if (this.split && depth === 0) return -1;
    const { offsets, paths } = this.model;
    const step = this.split ? depth - 1 : depth;
    const first = offsets[this.stacks[entry]];
    const end = offsets[this.stacks[entry] + 1];
    if (first + step >= end) return -1;
    return paths[this.reverse ? first + step : end - 1 - step];
  }

  // In the order of their names, so that frames keep their places as the filters change.
  children(frame) {
    if (frame.children) return frame.children;
    const groups = new Map();
    for (let at = frame.first; at < frame.end; at++) {
      const label = this.labelBelow(this.order[at], frame.depth);
      if (!groups.get(label)?.push(this.order[at])) groups.set(label, [this.order[at]]);
    }
    const name = (label) => this.model.labels[label] ?? "";
    frame.children = [];
    let at = frame.first;
    for (const label of [...groups.keys()].sort((a, b) => (name(a) < name(b) ? -1 : 1))) {
      const entries = groups.get(label);
      this.order.set(entries, at);
      const child = new TreeFrame(this, label, frame, at, (at += entries.length));
      child.doubtful =
        entries.some((entry) => this.model.guessed[this.siteBelow(entry, frame.depth)]);
      if (label >= 0) frame.children.push(child);
    }
    if (groups.size > 1) this.sumUp(frame);
    return frame.children;
  }

  // The frame at `depth` in an entry, or the last before it.
  frameAt({ entry, depth }) {
    let frame = this.root;
    while (frame.depth < depth) {
      const label = this.labelBelow(entry, frame.depth);
      const child = this.children(frame).find((one) => one.label === label);
      if (!child) break;
      frame = child;
    }
    return frame;
  }

  // For the samples under `frame`: each function's own and total count, each site's total, the
  // samples that have a function that is `found`, the last row in which each entry has one, and the
  // last row of all.
  tally(frame, found) {
    const { offsets, paths, labelOf, frameLabels } = this.model;
    const self = new Float64Array(frameLabels);
    const total = new Float64Array(frameLabels);
    const siteTotal = new Float64Array(labelOf.length);
    // A recursion counts once.
    const countedFor = new Int32Array(frameLabels).fill(-1);
    const siteCountedFor = new Int32Array(labelOf.length).fill(-1);
    const foundAt = new Int32Array(this.stacks.length);
    const above = this.split ? 1 : 0;
    const matched = { count: 0, running: 0 };
    let depth = 0;
    for (let place = frame.first; place < frame.end; place++) {
      const entry = this.order[place];
      const count = this.counts[entry];
      if (count === 0) continue;
      const first = offsets[this.stacks[entry]];
      const end = offsets[this.stacks[entry] + 1];
      let row = 0;
      self[labelOf[paths[first]]] += count;
      for (let at = first; at < end; at++) {
        const site = paths[at];
        const label = labelOf[site];
        if (found[label]) row = Math.max(row, above + (this.reverse ? at - first + 1 : end - at));
        if (siteCountedFor[site] === entry) continue;
        siteCountedFor[site] = entry;
        siteTotal[site] += count;
        if (countedFor[label] === entry) continue;
        countedFor[label] = entry;
        total[label] += count;
      }
      foundAt[entry] = row;
      if (row > 0) {
        matched.count += count;
        matched.running += this.running[entry];
      }
      depth = Math.max(depth, above + end - first);
    }
    return { self, total, siteTotal, matched, foundAt, depth };
  }
}
