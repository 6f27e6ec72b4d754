// Zoom, search and keys for the SVG flame graph. The figures are those of flame.cc.
//
// #stacks has every stack, drawn or not, in one flat array: its two counts, how many frames it
// shares with the stack before, how many others it has, and those, as indexes in `names`.
/* global Search, fitName, fitText, percent, shareInWords */
(() => {
  const MARGIN = 10;
  const WIDTH = 1180;
  const LETTER = 6.7;
  const SLACK = 1e-12;
  const [graph, bar, details, reset, search, stacks] =
    ["frames", "bar", "details", "reset", "search", "stacks"].map((id) =>
      document.getElementById(id));
  const data = JSON.parse(stacks.textContent);
  const markers = new Set(data.markers);
  const frames = new Map([...graph.children].map((element) => [element, {
    element,
    label: Number(element.dataset.name),
    start: Number(element.dataset.start),
    width: Number(element.dataset.width),
    row: Number(element.dataset.row),
  }]));
  const all = [...frames.values()]; // from left to right, callers first
  const columnsIn = (pixels) => Math.floor(pixels / LETTER);
  const nameOf = (frame) => data.names[frame.label] ?? "all";
  const isThread = (row) => data.byThread && row === 1;
  let query = "";
  let zoomed = all[0];
  let cursor = all[0];

  function covers(outer, inner) {
    return outer.row <= inner.row && outer.start <= inner.start + SLACK &&
      inner.start + inner.width <= outer.start + outer.width + SLACK;
  }

  const isShown = (frame) => covers(zoomed, frame) || covers(frame, zoomed);

  function zoom(target) {
    zoomed = target;
    for (const frame of all) {
      const inside = covers(target, frame);
      const caller = !inside && covers(frame, target);
      frame.element.classList.toggle("caller", caller);
      frame.element.classList.toggle("outside", !inside && !caller);
      if (!inside && !caller) continue;
      const x = MARGIN + (inside ? ((frame.start - target.start) / target.width) * WIDTH : 0);
      const width = inside ? (frame.width / target.width) * WIDTH : WIDTH;
      const [, rect, text] = frame.element.children;
      rect.setAttribute("x", x);
      rect.setAttribute("width", width);
      text.setAttribute("x", x + 3);
      const fit = isThread(frame.row) ? fitText : fitName;
      text.textContent = fit(nameOf(frame), columnsIn(width - 6));
    }
    reset.textContent = target.row > 0 ? "Reset zoom" : "";
    reset.setAttribute("tabindex", target.row > 0 ? 0 : -1);
    point(target);
  }

  function describe(frame) {
    const figures = frame.element.firstChild.textContent.slice(nameOf(frame).length);
    details.textContent = fitName(nameOf(frame), columnsIn(WIDTH) - figures.length) + figures;
  }

  function point(frame) {
    cursor.element.classList.remove("cursor");
    cursor = frame;
    cursor.element.classList.add("cursor");
    describe(frame);
  }

  // What is on the screen: the window, or the box in which a page has the picture.
  function screenEdges() {
    const box = graph.closest(".picture")?.getBoundingClientRect();
    return { top: Math.max(0, box?.top ?? 0), bottom: Math.min(innerHeight, box?.bottom ?? 1e9) };
  }

  // Firefox leaves scrolling out of getScreenCTM, so this measures the background instead.
  function placeBar() {
    const paper = graph.ownerSVGElement.querySelector("rect").getBoundingClientRect();
    const scale = paper.width / (WIDTH + 2 * MARGIN);
    const hidden = (screenEdges().top - paper.top) / scale - bar.firstChild.y.baseVal.value;
    bar.setAttribute("transform", `translate(0 ${Math.max(0, hidden)})`);
  }

  function reveal(frame) {
    point(frame);
    const rect = frame.element.children[1];
    const [box, edges] = [rect.getBoundingClientRect(), screenEdges()];
    const clear = box.top >= edges.top + bar.getBBox().height &&
      box.bottom + box.height <= edges.bottom;
    rect.scrollIntoView({ block: clear ? "nearest" : "center", inline: "nearest" });
  }

  function shareOf(found) {
    const [part, whole] = [[0, 0], [0, 0]];
    const holdsMatch = [false]; // by row, for the frames down to it
    for (let at = 0; at < data.stacks.length;) {
      const [first, second, shared, others] = data.stacks.slice(at, (at += 4));
      for (let row = shared + 1; row <= shared + others; row++, at++) {
        holdsMatch[row] = holdsMatch[row - 1] || (found[data.stacks[at]] && !isThread(row));
      }
      for (const sums of holdsMatch[shared + others] ? [part, whole] : [whole]) {
        sums[0] += first;
        sums[1] += second;
      }
    }
    if (data.counting === "sides") {
      return `from ${percent(part[0], whole[0])} to ${percent(part[1], whole[1])}`;
    }
    return shareInWords(...[part, whole].map(([first, second]) =>
      ({ count: first + second, running: data.counting === "states" ? first : 0 })));
  }

  function find(text) {
    query = text;
    const { found, remark } = new Search(text, data.names, (label) => !markers.has(label));
    const matches = new Set(all.filter((frame) => found[frame.label] && !isThread(frame.row)));
    for (const frame of all) frame.element.classList.toggle("found", matches.has(frame));
    search.textContent = text ? `${fitText(text, 50)}: ${shareOf(found)}${remark}` : "Search ( / )";
    if (matches.size === 0) {
      details.textContent = found.includes(1) ? "No frame that is drawn has that name." : "";
      return;
    }
    if (![...matches].some(isShown)) zoom(all[0]);
    // The nearest to the root, of those that are wide enough to be seen if any is.
    const narrow = (frame) => (frame.width / zoomed.width) * WIDTH < 1;
    reveal([...matches].filter(isShown).sort((a, b) =>
      narrow(a) - narrow(b) || a.row - b.row || b.width - a.width)[0]);
  }

  function ask() {
    const text = prompt("Find functions by name or regular expression:", query);
    if (text !== null) find(text);
  }

  function neighbour(key) {
    const inRow = (row) => all.filter((frame) => frame.row === row && isShown(frame));
    if (key === "ArrowLeft" || key === "ArrowRight") {
      const row = inRow(cursor.row);
      return row[row.indexOf(cursor) + (key === "ArrowLeft" ? -1 : 1)];
    }
    const [root, next] = all.slice(0, 2).map(({ element }) => element.children[1].y.baseVal.value);
    if ((key === "ArrowDown") === (root < next)) {
      return inRow(cursor.row + 1).filter((frame) => covers(cursor, frame))
        .sort((a, b) => b.width - a.width)[0];
    }
    return inRow(cursor.row - 1).find((frame) => covers(frame, cursor));
  }

  function onFrame(type, act) {
    graph.addEventListener(type, (event) => {
      const frame = frames.get(event.target.closest(".frame"));
      if (frame) act(frame);
    });
  }

  function onPress(element, act) {
    element.addEventListener("keydown", (event) => event.key === "Enter" && act());
  }

  if (all.length === 0) return;
  onFrame("click", zoom);
  onFrame("mouseover", describe);
  onPress(graph, () => zoom(cursor));
  for (const [button, act] of [[search, ask], [reset, () => zoom(all[0])]]) {
    button.setAttribute("role", "button");
    button.addEventListener("click", act);
    onPress(button, act);
  }
  graph.addEventListener("focus", () => point(cursor));
  graph.addEventListener("keydown", (event) => {
    if (!event.key.startsWith("Arrow") || event.altKey) return;
    event.preventDefault();
    reveal(neighbour(event.key) ?? cursor);
  });
  for (const element of [graph, search]) element.setAttribute("tabindex", 0);
  search.textContent = "Search ( / )";
  addEventListener("scroll", placeBar, true);
  addEventListener("keydown", (event) => {
    if (event.key === "/") {
      event.preventDefault();
      ask();
    } else if (event.key === "Escape") {
      find("");
      zoom(all[0]);
    }
  });
})();
