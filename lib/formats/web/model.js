// The samples, as the page needs them. Nothing here touches the page.
//
// page_data.cc writes the data as flat arrays, with -1 for "none":
//   sites       label, home (its file), 1 if the frame was guessed
//   nodes       site, caller's node
//   stacks      leaf's node, site that stands for no frames, site that marks a cut
//   activities  state, what the thread did in words
//   runs        µs since the run before ended, µs of length, samples, stack, activity
// The first labels are functions. Markers such as [truncated] follow them.
/* exported Model */

function column(flat, index, width) {
  return flat.filter((_, i) => i % width === index);
}

class Model {
  constructor(data) {
    this.labels = data.labels;
    this.functions = data.functions;
    this.frameLabels = data.labels.length; // the labels of threads come after these
    // By site.
    this.labelOf = Int32Array.from(column(data.sites, 0, 3));
    this.homeOf = column(data.sites, 1, 3).map((home) => data.homes[home]);
    this.guessed = Uint8Array.from(column(data.sites, 2, 3));
    // By activity.
    this.states = column(data.activities, 0, 2);
    this.doings = column(data.activities, 1, 2);
    this.busy = this.states.map((state) => state === "running");
    this.waits = this.states.map((state) => state !== "running" && state !== "unknown");

    this.samples = 0;
    this.start = Infinity;
    this.end = 0;
    this.threads = data.threads.map((thread) => this.readThread(thread));
    this.threads.sort((a, b) =>
      (a.rank ?? Number.MAX_VALUE) - (b.rank ?? Number.MAX_VALUE) || b.running - a.running);
    this.timed = data.timed && this.end > this.start;
    this.readPaths(data.nodes, data.stacks);
  }

  // What samples that share a name do not share. `counts` maps sites to their samples.
  origins(counts) {
    const homes = new Map();
    let guessed = 0;
    for (const [site, count] of counts) {
      const home = this.homeOf[site];
      if (home) homes.set(home, (homes.get(home) ?? 0) + count);
      if (this.guessed[site]) guessed += count;
    }
    return { homes: [...homes].sort((a, b) => b[1] - a[1]), guessed };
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
    }
    this.start = Math.min(this.start, runs[0]);
    this.end = Math.max(this.end, end);
    return { ...thread, running, label: this.labels.push(thread.title) - 1 };
  }

  // The sites of stack s are paths[offsets[s]] up to paths[offsets[s + 1]], leaf first.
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
