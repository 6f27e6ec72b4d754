// Joins the controls to the timeline, the flame graph and the table.
/* global Model, FrameTree, Timeline, Graph, Table, STATE_COLOURS */
/* global fitName, matcher, percent, samplesInWords */
(() => {
  const element = (id) => document.getElementById(id);
  const data = JSON.parse(element("data").textContent);
  const model = new Model(data);
  const [search, thread, state, reverse, split] =
    ["search", "thread", "state", "reverse", "split"].map(element);

  let range = null;
  let picked = new Set();
  let zoom = null; // a frame; it outlasts a filter that hides it
  let tree = null; // null when its shape has changed
  let weighed = false; // false when a filter has changed
  let found = null; // null when the search has changed
  let due = false;

  // Changes within one frame of the display are drawn together.
  function redraw() {
    if (due) return;
    due = true;
    requestAnimationFrame(() => {
      due = false;
      draw();
    });
  }

  function refilter() {
    weighed = false;
    redraw();
  }

  function searchFor(text) {
    search.value = text;
    found = null;
    redraw();
  }

  const timeline = new Timeline(element("timeline"), model, {
    pickRange(chosen) {
      range = chosen;
      refilter();
    },
    pickThread(chosen, adding) {
      if (!adding && !(picked.size === 1 && picked.has(chosen))) picked = new Set();
      if (!picked.delete(chosen)) picked.add(chosen);
      refilter();
    },
  });
  const graph = new Graph(element("graph"), model, {
    zoom(frame) {
      zoom = frame;
      redraw();
    },
  });
  const table = new Table(document.querySelector("table"), model, {
    pickFunction(name) {
      const exactly = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
      searchFor(search.value === exactly ? "" : exactly);
    },
  });

  function draw() {
    const named = matcher(thread.value);
    const listed = model.threads.filter((one) =>
      named(one.name) || one.ids.map(String).includes(thread.value.trim()));
    const threads = picked.size > 0 ? listed.filter((one) => picked.has(one)) : listed;
    const states = state.value === "waiting" ? model.waits
      : model.states.map((name) => state.value === "all" || state.value === name);
    tree ??= new FrameTree(model, split.checked, reverse.checked);
    if (!weighed) tree.weigh(threads, states, range);
    weighed = true;
    found ??= search.value ? Uint8Array.from(model.labels, matcher(search.value))
      : new Uint8Array(model.labels.length);
    let focus = zoom ?? tree.root;
    while (focus.parent && focus.count === 0) focus = focus.parent;
    const tally = tree.tally(focus, found);

    const when =
      range ? `, ${timeline.seconds(range.from)} to ${timeline.seconds(range.to)} s` : "";
    element("status").textContent = (tree.root.count === model.samples ? "" :
      `${tree.root.count.toLocaleString("en")} of `) + samplesInWords(model.samples) + when;
    element("found").textContent = search.value &&
      `Found in ${samplesInWords(tally.matched)}, ${percent(tally.matched, focus.count)}`;
    element("direction").textContent =
      `Below each function are its ${reverse.checked ? "callers" : "callees"}. Click to zoom.`;
    element("scope").textContent = focus.parent
      ? `In the ${samplesInWords(focus.count)} under ${fitName(graph.name(focus), 80)}.`
      : "Click one to find it in the graph.";
    table.show(tally, focus.count, search.value ? found : null);
    graph.show(tree, focus, found, tally);
    if (model.timed) timeline.show(listed, threads, range);
  }

  function reset() {
    [range, picked, zoom] = [null, new Set(), null];
    thread.value = "";
    state.value = "all";
    searchFor("");
    refilter();
  }

  function offerStates() {
    const seen = model.states.filter((name, i) => model.statesSeen.has(i) && name !== "unknown");
    const rare = seen.filter((name) => name !== "running" && name !== "sleeping");
    for (const name of ["running", "waiting", ...rare]) state.add(new Option(`Only ${name}`, name));
    state.disabled = seen.length === 0;
    for (const name of seen) {
      const swatch = document.createElement("i");
      swatch.style.background = STATE_COLOURS[name];
      element("legend").append(swatch, name);
    }
  }

  offerStates();
  reverse.checked = data.reverse;
  split.checked = data.byThread;
  element("threads").hidden = !model.timed;
  search.addEventListener("input", () => searchFor(search.value));
  state.addEventListener("input", refilter);
  thread.addEventListener("input", () => {
    picked = new Set();
    refilter();
  });
  for (const box of [reverse, split]) {
    box.addEventListener("input", () => {
      zoom = tree = null;
      refilter();
    });
  }
  element("reset").addEventListener("click", reset);
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") reset();
    if (event.key !== "/" || event.target.type === "search") return;
    event.preventDefault();
    search.select();
  });
  // The page's scroll bar takes from the width when it comes, and no resize event tells of that.
  let width = element("graph").clientWidth;
  new ResizeObserver(() => {
    if (width !== element("graph").clientWidth) redraw();
    width = element("graph").clientWidth;
  }).observe(element("graph"));
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  draw();
})();
