// A scrolling area of which only the visible part is drawn, and the tooltip that such areas share.
/* global fitText */
/* exported Rows, ROW, showTip, themeColour */

const ROW = 18;

function themeColour(name) {
  return getComputedStyle(document.body).getPropertyValue(name);
}

// Below the place of an event. Without text, the tooltip goes.
function showTip(event, text) {
  const tip = document.getElementById("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0";
  const { width, height } = tip.getBoundingClientRect();
  const below = event.clientY + 18;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 24))}px`;
  tip.style.top = `${below + height < innerHeight ? below
    : Math.max(0, event.clientY - height - 10)}px`;
}

class Rows {
  // `paint(context)` draws what lies from `top` to `top + height`, in the area's own coordinates.
  constructor(element, paint) {
    this.element = element;
    this.paint = paint;
    this.content = element.appendChild(document.createElement("div"));
    this.canvas = this.content.appendChild(document.createElement("canvas"));
    this.cursor = this.content.appendChild(document.createElement("span"));
    this.count = 0;
    element.addEventListener("blur", (event) => showTip(event, ""));
    element.addEventListener("scroll", () => this.draw());
    element.addEventListener("pointerleave", (event) => showTip(event, ""));
  }

  draw(count = this.count) {
    this.count = count;
    this.content.style.height = `${count * ROW}px`;
    this.width = this.element.clientWidth;
    this.height = this.element.clientHeight;
    this.canvas.style.width = `${this.width}px`;
    this.canvas.style.height = `${this.height}px`;
    this.top = this.element.scrollTop;
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(0, -this.top);
    context.font = `11px ${themeColour("--code")}`;
    this.letter = context.measureText("m").width;
    this.firstRow = Math.floor(this.top / ROW);
    this.lastRow = Math.floor((this.top + this.height) / ROW);
    this.paint(context);
  }

  place(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const y = event.clientY - top;
    return { x: event.clientX - left, y, row: Math.floor((y + this.top) / ROW) };
  }

  // Calls `keys[key](event)` for the keys that are pressed here.
  onKeys(keys) {
    this.element.addEventListener("keydown", (event) => {
      if (!Object.hasOwn(keys, event.key) || event.altKey) return;
      event.preventDefault();
      keys[event.key](event);
    });
  }

  // Places the keyboard's cursor, which shows while the area has the focus.
  mark({ x, row, width }) {
    Object.assign(this.cursor.style,
      { left: `${x}px`, top: `${row * ROW}px`, width: `${Math.max(width, 3)}px` });
  }

  // Scrolls to the cursor, clear of the controls that stay at the top of the window.
  reveal(tip) {
    const { cursor, element } = this;
    const margin = Math.min(2 * ROW, (element.clientHeight - ROW) / 2);
    const least = cursor.offsetTop + ROW + margin - element.clientHeight;
    element.scrollTop = Math.max(least, Math.min(element.scrollTop, cursor.offsetTop - margin));
    const covered = document.querySelector("nav").offsetHeight + margin;
    const { top, bottom } = cursor.getBoundingClientRect();
    scrollBy(0, top < covered ? top - covered : Math.max(0, bottom + margin - innerHeight));
    const { left: clientX, top: clientY } = cursor.getBoundingClientRect();
    showTip({ clientX, clientY: clientY + 4 }, tip);
  }

  // Writes as much of `text` as `fit` keeps for `width`.
  write(context, text, x, y, width, fit = fitText) {
    context.fillText(fit(text, Math.floor(width / this.letter)), x, y + 13, width);
  }
}
