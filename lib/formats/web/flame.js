// Zoom and search for the SVG flame graph. The figures are those of flame.cc.
/* global fitName */
(() => {
  const MARGIN = 10;
  const WIDTH = 1180;
  const LETTER = 6.7;
  const SLACK = 1e-12;
  const [details, reset, search] = ["details", "reset", "search"].map((id) =>
    document.getElementById(id));
  const frames = [...document.querySelectorAll(".frame")].map((element) => {
    const title = element.firstChild.textContent;
    return {
      element,
      title,
      name: title.slice(0, title.lastIndexOf(" (")),
      start: Number(element.dataset.start),
      width: Number(element.dataset.width),
      row: Number(element.dataset.row),
    };
  });
  const fitted = (name, pixels) => fitName(name, Math.floor(pixels / LETTER));
  let query = "";

  function covers(outer, inner) {
    return outer.row <= inner.row && outer.start <= inner.start + SLACK &&
      inner.start + inner.width <= outer.start + outer.width + SLACK;
  }

  function zoom(target) {
    for (const frame of frames) {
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
      text.textContent = fitted(frame.name, width - 6);
    }
    reset.textContent = target.row > 0 ? "Reset zoom" : "";
  }

  function find(text) {
    query = text;
    let pattern = null;
    try {
      pattern = new RegExp(text, "i");
    } catch {
      // Not a regular expression, so it matches only as it stands.
    }
    // Frames come from left to right, callers first, so a match inside another is not added again.
    let share = 0;
    let end = 0;
    for (const frame of frames) {
      const found = text !== "" && frame.row > 0 &&
        (frame.name.includes(text) || Boolean(pattern?.test(frame.name)));
      frame.element.classList.toggle("found", found);
      if (!found || frame.start < end - SLACK) continue;
      share += frame.width;
      end = frame.start + frame.width;
    }
    search.textContent = text ? `${fitted(text, 180)}: ${(100 * share).toFixed(1)}%` : "Search";
  }

  function ask() {
    const text = prompt("Find frames by name or regular expression:", query);
    if (text !== null) find(text);
  }

  if (frames.length === 0) return;
  for (const frame of frames) {
    frame.element.addEventListener("click", () => zoom(frame));
    frame.element.addEventListener("mouseenter", () => {
      const figures = frame.title.slice(frame.name.length);
      details.textContent = fitted(frame.name, WIDTH - figures.length * LETTER) + figures;
    });
  }
  search.textContent = "Search";
  search.addEventListener("click", ask);
  reset.addEventListener("click", () => zoom(frames[0]));
  window.addEventListener("keydown", (event) => {
    if (event.key === "/") {
      event.preventDefault();
      ask();
    } else if (event.key === "Escape") {
      find("");
      zoom(frames[0]);
    }
  });
})();
