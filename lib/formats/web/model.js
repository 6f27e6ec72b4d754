// The samples, and what the filters make of them. Nothing here touches the page.
//
// html.cc writes the data as flat arrays, with -1 for "none":
//   nodes   label, caller's node
//   stacks  leaf's node, label that stands for no frames, label that marks a cut
//   runs    µs since the run before ended, µs of length, samples, stack, state
/* exported Model, matcher, percent, samplesInWords */

// Text matches as it stands, since names are full of ( and +, or as a regular expression.
function matcher(text) {
  let pattern = null;
  try {
    pattern = new RegExp(text, "i");
  } catch {
    // Not a regular expression.
  }
  return (name) => name.includes(text) || (pattern !== null && pattern.test(name));
}

function percent(part, whole) {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

function samplesInWords(count) {
  return `${count.toLocaleString("en")} sample${count === 1 ? "" : "s"}`;
}

class Model {
  constructor(data) {
    this.labels = data.labels;
    this.homes = data.homes;
    this.states = data.states;
    this.waits = data.states.map((state) => state !== "running" && state !== "unknown");
    this.functions = data.labels.length; // the labels of threads come after these
    this.samples = 0;
    this.start = Infinity;
    this.end = 0;
    this.statesSeen = new Set();
    this.threads = data.threads.map((thread) => this.readThread(thread));
    this.threads.sort((a, b) => b.running - a.running);
    this.timed = data.timed && this.end > this.start;
    this.readPaths(data.nodes, data.stacks);
  }

  // Turns each gap into the time at which its run starts.
  readThread(thread) {
    const runs = thread.runs;
    let end = 0;
    let running = 0;
    for (let i = 0; i < runs.length; i += 5) {
      runs[i] += end;
      end = runs[i] + runs[i + 1];
      this.samples += runs[i + 2];
      if (!this.waits[runs[i + 4]]) running += runs[i + 2];
      this.statesSeen.add(runs[i + 4]);
    }
    this.start = Math.min(this.start, runs[0]);
    this.end = Math.max(this.end, end);
    return { ...thread, running, label: this.labels.push(thread.title) - 1 };
  }

  // Stack s is paths[offsets[s]] up to paths[offsets[s + 1]], leaf first.
  readPaths(nodes, stacks) {
    const depths = new Int32Array(nodes.length / 2);
    for (let n = 0; n < depths.length; n++) depths[n] = 1 + (depths[nodes[2 * n + 1]] ?? 0);
    const count = stacks.length / 3;
    this.offsets = new Int32Array(count + 1);
    for (let s = 0; s < count; s++) {
      const depth = (depths[stacks[3 * s]] ?? 1) + (stacks[3 * s + 2] >= 0 ? 1 : 0);
      this.offsets[s + 1] = this.offsets[s] + depth;
    }
    this.paths = new Int32Array(this.offsets[count]);
    for (let s = 0, at = 0; s < count; s++) {
      for (let n = stacks[3 * s]; n >= 0; n = nodes[2 * n + 1]) this.paths[at++] = nodes[2 * n];
      if (stacks[3 * s + 1] >= 0) this.paths[at++] = stacks[3 * s + 1];
      if (stacks[3 * s + 2] >= 0) this.paths[at++] = stacks[3 * s + 2];
    }
  }

  // Sums the samples that `filter` keeps into entries: a stack, with its thread if they are split.
  select({ threads, states, range, split, reverse }) {
    const entries = { stack: [], thread: [], count: [], waiting: [] };
    const places = new Int32Array(this.offsets.length).fill(-1);
    let firstOfThread = 0;
    for (const { runs, label } of threads) {
      if (split) firstOfThread = entries.stack.length;
      for (let i = 0; i < runs.length; i += 5) {
        if (!states[runs[i + 4]]) continue;
        const count = range ? Model.samplesWithin(runs[i], runs[i + 1], runs[i + 2], range)
          : runs[i + 2];
        if (count === 0) continue;
        const stack = runs[i + 3];
        if (places[stack] < firstOfThread) {
          places[stack] = entries.stack.push(stack) - 1;
          entries.thread.push(label);
          entries.count.push(0);
          entries.waiting.push(0);
        }
        entries.count[places[stack]] += count;
        if (this.waits[runs[i + 4]]) entries.waiting[places[stack]] += count;
      }
    }
    return new FrameTree(this, entries, split, reverse);
  }

  // The samples of a run lie at even steps from its start.
  static samplesWithin(start, length, count, { from, to }) {
    if (start >= to || start + length < from) return 0;
    if (length === 0) return count;
    const before = (time) =>
      Math.min(count, Math.max(0, Math.ceil(((time - start) * count) / length)));
    return before(to) - before(from);
  }
}

// The flame graph's tree. A frame gets its children only when it is drawn wide enough to show them,
// so the cost of a change follows the size of the screen more than that of the profile.
class FrameTree {
  constructor(model, entries, split, reverse) {
    Object.assign(this, { model, entries, split, reverse });
    this.root = FrameTree.frame(-1, null);
    for (let entry = 0; entry < entries.stack.length; entry++) this.add(this.root, entry);
  }

  static frame(label, parent) {
    const depth = parent ? parent.depth + 1 : 0;
    return { label, parent, depth, members: [], count: 0, waiting: 0, children: null };
  }

  add(frame, entry) {
    frame.members.push(entry);
    frame.count += this.entries.count[entry];
    frame.waiting += this.entries.waiting[entry];
  }

  // The label that follows a frame at `depth` in an entry, or -1.
  labelBelow(entry, depth) {
    if (this.split && depth === 0) return this.entries.thread[entry];
    const { offsets, paths } = this.model;
    const step = this.split ? depth - 1 : depth;
    const first = offsets[this.entries.stack[entry]];
    const end = offsets[this.entries.stack[entry] + 1];
    if (first + step >= end) return -1;
    return paths[this.reverse ? first + step : end - 1 - step];
  }

  // In the order of their names, so that frames keep their places as the filters change.
  children(frame) {
    if (frame.children) return frame.children;
    const byLabel = new Map();
    for (const entry of frame.members) {
      const label = this.labelBelow(entry, frame.depth);
      if (label < 0) continue;
      let child = byLabel.get(label);
      if (!child) byLabel.set(label, (child = FrameTree.frame(label, frame)));
      this.add(child, entry);
    }
    const labels = this.model.labels;
    frame.children = [...byLabel.values()].sort((a, b) =>
      labels[a.label] < labels[b.label] ? -1 : 1);
    return frame.children;
  }

  // The deepest frame along a path of labels.
  follow(labels) {
    let frame = this.root;
    for (const label of labels) {
      const child = this.children(frame).find((candidate) => candidate.label === label);
      if (!child) break;
      frame = child;
    }
    return frame;
  }

  // For the samples under `frame`: each function's own and total count, how many samples have a
  // function that is `found`, the last row in which each entry has one, and the last row of all.
  tally(frame, found) {
    const { offsets, paths, functions } = this.model;
    const self = new Float64Array(functions);
    const total = new Float64Array(functions);
    const countedFor = new Int32Array(functions).fill(-1); // a recursion counts once
    const foundAt = new Int32Array(this.entries.stack.length);
    let matched = 0;
    let depth = 0;
    for (const entry of frame.members) {
      const count = this.entries.count[entry];
      const first = offsets[this.entries.stack[entry]];
      const end = offsets[this.entries.stack[entry] + 1];
      const above = this.split ? 1 : 0;
      let row = this.split ? found[this.entries.thread[entry]] : 0;
      self[paths[first]] += count;
      for (let at = first; at < end; at++) {
        const label = paths[at];
        if (found[label]) row = Math.max(row, above + (this.reverse ? at - first + 1 : end - at));
        if (countedFor[label] === entry) continue;
        countedFor[label] = entry;
        total[label] += count;
      }
      foundAt[entry] = row;
      if (row > 0) matched += count;
      depth = Math.max(depth, above + end - first);
    }
    return { self, total, matched, foundAt, depth };
  }
}
