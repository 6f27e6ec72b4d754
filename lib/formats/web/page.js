// Joins the controls to the timeline, the flame graph and the table. All of them show one
// selection, and none keeps a part of it, so they cannot fall out of step.
/* global Model, FrameTree, Timeline, Graph, Table, Memory, Search, STATE_COLOURS */
/* global exactly, fitName, samplesInWords, shareInWords, threadTest */
(() => {
  const element = (id) => document.getElementById(id);
  const data = JSON.parse(element("data").textContent);
  const model = new Model(data);
  const memory = new Memory([model.samples, model.end, model.labels.length, model.paths.length]
    .join());

  const UNFILTERED = {
    search: "",
    thread: "",
    state: "all",
    range: null,
    picked: [], // indexes of threads
    zoom: null, // an entry and a depth; it outlasts a filter that hides it
  };
  const OPENING = { ...UNFILTERED, reverse: data.reverse, split: data.byThread };
  // Each control has the id of what it sets.
  const CONTROLS = { search: "value", thread: "value", state: "value", reverse: "checked",
    split: "checked" };

  let selection = memory.recall() ?? OPENING;
  let drawn = {}; // the selection that the screen shows
  let [tree, search] = [null, null];
  let due = false;
  let seeking = false; // the next drawing scrolls to the first match

  // Changes within one frame of the display are drawn together.
  function redraw() {
    if (due) return;
    due = true;
    requestAnimationFrame(() => {
      due = false;
      draw();
    });
  }

  function select(changes, { step = false } = {}) {
    selection = { ...selection, ...changes };
    seeking ||= Boolean(changes.search);
    // A drag changes the range many times a second, and its end keeps it.
    if (!element("timeline").matches(":active")) memory.keep(selection, { step });
    showControls();
    redraw();
  }

  function showControls() {
    for (const [id, property] of Object.entries(CONTROLS)) {
      if (element(id)[property] !== selection[id]) element(id)[property] = selection[id];
    }
  }

  const timeline = new Timeline(element("timeline"), model, {
    pickRange: (range) => select({ range }),
    pickThread(thread, adding) {
      const index = model.threads.indexOf(thread);
      const { picked } = selection;
      const others = adding ? picked.filter((one) => one !== index) : [];
      const drops = picked.includes(index) && (adding || picked.length === 1);
      select({ picked: drops ? others : [...others, index] });
    },
  });
  const graph = new Graph(element("graph"), model, {
    zoom(frame) {
      const zoom = frame.parent && { entry: frame.entries[0], depth: frame.depth };
      if (frame !== graph.focus) select({ zoom }, { step: true });
    },
  });
  const table = new Table(document.querySelector("table"), model, {
    pickFunction(name) {
      select({ search: selection.search === exactly(name) ? "" : exactly(name) });
    },
  });

  function draw() {
    const { state, range, picked, zoom, split, reverse } = selection;
    const changed = (...keys) => keys.some((key) => selection[key] !== drawn[key]);
    const named = threadTest(selection.thread);
    const listed = named ? model.threads.filter(named) : [];
    const threads = picked.length > 0 ? picked.map((index) => model.threads[index]) : listed;
    if (changed("split", "reverse")) tree = new FrameTree(model, split, reverse);
    if (changed("split", "reverse", "thread", "picked", "state", "range")) {
      const activities = state === "waiting" ? model.waits
        : model.states.map((name) => state === "all" || state === name);
      tree.weigh(threads, activities, range);
    }
    if (changed("search")) {
      search = new Search(selection.search, model.labels.slice(0, model.frameLabels),
        (label) => label < model.functions);
    }
    drawn = selection;
    let focus = zoom ? tree.frameAt(zoom) : tree.root;
    while (focus.parent && focus.count === 0) focus = focus.parent;
    const tally = tree.tally(focus, search.found);

    element("thread").setAttribute("aria-invalid", !named);
    element("status").textContent = named ? status() : "Not an expression that this page can read";
    element("found").textContent = search.text && found(focus, tally);
    element("direction").textContent = `Below each function are its ${
      selection.reverse ? "callers" : "callees"}. Click to zoom.${
      model.guessed.includes(1) ? " Dashed frames are guessed." : ""}`;
    element("scope").textContent = `Shares of ${scope(focus)}. Click one to find it in the graph.`;
    table.show(tally, focus.count, search.text ? search.found : null);
    graph.show(tree, focus, search.found, tally);
    if (model.timed) timeline.show(listed, threads, range);
    if (seeking) graph.revealMatch();
    seeking = false;
  }

  function status() {
    const { range } = selection;
    const kept = tree.root.count;
    return (kept === model.samples ? "" : `${kept.toLocaleString("en")} of `) +
      samplesInWords(model.samples) +
      (range ? `, ${timeline.seconds(range.from)} to ${timeline.seconds(range.to)} s` : "");
  }

  // A zoom selects no samples, so the share is of them all.
  function found(focus, tally) {
    const { matched } = focus.parent ? tree.tally(tree.root, search.found) : tally;
    const near = focus.parent ? `; ${samplesInWords(tally.matched.count)} in the zoom` : "";
    return `Found in ${shareInWords(matched, tree.root)}${near}${search.remark}`;
  }

  function scope(focus) {
    const mixed = focus.running > 0 && focus.waiting > 0 ? ", running and waiting" : "";
    const under = focus.parent ? ` under ${fitName(graph.name(focus), 80)}` : "";
    return `the ${samplesInWords(focus.count)}${under}${mixed}`;
  }

  function offerStates() {
    const seen = Object.keys(STATE_COLOURS).filter((name) =>
      model.states.includes(name) && name !== "unknown");
    const rare = seen.filter((name) => name !== "running" && name !== "sleeping");
    for (const name of ["running", "waiting", ...rare]) {
      element("state").add(new Option(`Only ${name}`, name));
    }
    element("state").disabled = seen.length === 0;
    for (const name of seen) {
      const swatch = document.createElement("i");
      swatch.style.background = STATE_COLOURS[name];
      element("legend").append(swatch, name);
    }
  }

  offerStates();
  element("threads").hidden = !model.timed;
  // What loses its meaning when a control changes.
  const VOIDS = { thread: { picked: [] }, reverse: { zoom: null }, split: { zoom: null } };
  for (const [id, property] of Object.entries(CONTROLS)) {
    element(id).addEventListener("input", () =>
      select({ ...VOIDS[id], [id]: element(id)[property] }));
  }
  element("search").addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    element("graph").focus({ preventScroll: true });
    select({ search: selection.search });
  });
  element("timeline").addEventListener("pointerup", () => memory.keep(selection, { step: false }));
  element("reset").addEventListener("click", () => select(UNFILTERED, { step: true }));
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") select(UNFILTERED, { step: true });
    if (event.key !== "/" || event.target.type === "search") return;
    event.preventDefault();
    element("search").focus();
    element("search").select();
  });
  addEventListener("popstate", () => {
    selection = memory.recall() ?? OPENING;
    select({});
  });
  // A browser may put back what it remembers of the controls after this script has run.
  addEventListener("pageshow", showControls);
  // The page's scroll bar takes from the width when it comes, and no resize event tells of that.
  let width = element("graph").clientWidth;
  new ResizeObserver(() => {
    if (width !== element("graph").clientWidth) redraw();
    width = element("graph").clientWidth;
  }).observe(element("graph"));
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  memory.keep(selection, { step: false });
  showControls();
  draw();
})();
