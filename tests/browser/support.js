import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

export function launch() {
  const name = process.env.CHROMIUM ?? "chromium";
  const executablePath = execFileSync("sh", ["-c", 'command -v "$0"', name]).toString().trim();
  return chromium.launch({ executablePath });
}

// Resolves once the page has drawn what its last event asked for.
export function drawn(page) {
  return page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
}

// A saved profile at 100 Hz, as docs/formats.md describes it. A thread is
// { tid, name, runs: [[frames from the root, samples, state], ...] }.
export function savedProfile(threads) {
  const frames = [];
  const nodes = { frame: [], caller: [] };
  const stacks = { leaf: [], end: [] };
  const nodeIds = new Map();
  const nodeOf = (caller, name) => {
    const key = `${caller} ${name}`;
    if (!nodeIds.has(key)) {
      nodeIds.set(key, nodes.caller.push(caller) - 1);
      nodes.frame.push(frames.push({ function: name }) - 1);
    }
    return nodeIds.get(key);
  };
  let ticks = 0;
  const saved = threads.map(({ tid, name, runs }) => {
    const columns = { start_ns: [], period_ns: [], count: [], stack: [], state: [], cpu_ns: [] };
    let tick = 0;
    for (const [names, count, state] of runs) {
      const stack = stacks.leaf.push(names.reduce(nodeOf, null)) - 1;
      stacks.end.push("root");
      const row = [tick * 1e7, 1e7, count, stack, state, state === "running" ? count * 1e7 : 0];
      Object.values(columns).forEach((column, i) => column.push(row[i]));
      tick += count;
    }
    ticks = Math.max(ticks, tick);
    return { tid, name, runs: columns };
  });
  return JSON.stringify({
    format: "hotstack",
    version: 1,
    stats: { rate: 100, ticks, duration_ns: ticks * 1e7 },
    processes: [{ pid: threads[0].tid, name: threads[0].name }],
    frames,
    tree: { nodes, stacks },
    calls: [{}],
    threads: saved,
  });
}
