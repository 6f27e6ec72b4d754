import { execFileSync } from "node:child_process";
import puppeteer from "puppeteer-core";

const BROWSERS = {
  chromium: {
    // Puppeteer itself turns background networking off. Root cannot have the sandbox.
    args: ["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND",
      "--no-proxy-server", "--disable-features=BackForwardCache",
      ...(process.getuid() === 0 ? ["--no-sandbox"] : [])],
  },
  firefox: {
    browser: "firefox",
    extraPrefsFirefox: {
      // It has no one switch for its background traffic. Without names or a proxy, it has none.
      "network.dns.disabled": true,
      "network.proxy.type": 0,
      // Back then loads the page anew, as it does once a page has left the cache.
      "browser.sessionhistory.max_total_viewers": 0,
    },
  },
};

export function launch(name, program) {
  const executablePath = execFileSync("sh", ["-c", 'command -v "$0"', program]).toString().trim();
  // Generous, so that a loaded machine passes: only a hang reaches it.
  return puppeteer.launch({ executablePath, timeout: 120_000, ...BROWSERS[name] });
}

// Resolves once the page has drawn what its last event asked for.
export function drawn(page) {
  return page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
}

// As if `text` were pasted over what the box holds.
export function fill(page, selector, text) {
  return page.$eval(selector, (box, value) => {
    box.value = value;
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }, text);
}

// A saved profile at 100 Hz, as docs/formats.md describes it. A thread is { tid, name, runs } with
// any other of its keys, and a run is [frames from the root, samples, state, { call, note }]. A
// frame is a name or an object. `rest` replaces keys of the profile.
export function savedProfile(threads, rest = {}) {
  const frames = [];
  const nodes = { frame: [], caller: [] };
  const stacks = { leaf: [], end: [] };
  const nodeIds = new Map();
  const nodeOf = (caller, frame) => {
    const key = JSON.stringify([caller, frame]);
    if (!nodeIds.has(key)) {
      nodeIds.set(key, nodes.caller.push(caller) - 1);
      nodes.frame.push(frames.push(frame.function ? frame : { function: frame }) - 1);
    }
    return nodeIds.get(key);
  };
  let ticks = 0;
  const saved = threads.map(({ runs, ...thread }) => {
    const columns = {};
    let tick = 0;
    for (const [path, count, state, { call = 0, note = null, end = "root" } = {}] of runs) {
      const stack = stacks.leaf.push(path.reduce(nodeOf, null)) - 1;
      stacks.end.push(end);
      const row = { start_ns: tick * 1e7, period_ns: 1e7, count, stack, state, call, note,
        cpu_ns: state === "running" ? count * 1e7 : 0 };
      for (const [key, value] of Object.entries(row)) (columns[key] ??= []).push(value);
      tick += count;
    }
    ticks = Math.max(ticks, tick);
    return { ...thread, runs: columns };
  });
  return JSON.stringify({
    format: "hotstack",
    version: 1,
    processes: [{ pid: threads[0].tid, name: threads[0].name }],
    frames,
    tree: { nodes, stacks },
    calls: [{}],
    threads: saved,
    ...rest,
    stats: { rate: 100, ticks, duration_ns: ticks * 1e7, ...rest.stats },
  });
}
