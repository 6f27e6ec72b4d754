// The samples, as the page needs them. Nothing here touches the page.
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
}
