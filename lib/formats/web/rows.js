// A scrolling area of which only the visible part is drawn, and the tooltip that such areas share.
/* global fitName */
/* exported Rows, ROW, showTip, themeColour */

const ROW = 18;

function themeColour(name) {
  return getComputedStyle(document.body).getPropertyValue(name);
}

// Without text, the tooltip goes.
function showTip(event, text) {
  const tip = document.getElementById("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0";
  const { width, height } = tip.getBoundingClientRect();
  const below = event.clientY + 18;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 24))}px`;
  tip.style.top = `${below + height < innerHeight ? below : event.clientY - height - 10}px`;
}

class Rows {
  // `paint(context)` draws what lies from `top` to `top + height`, in the area's own coordinates.
  constructor(element, paint) {
    this.element = element;
    this.paint = paint;
    this.content = element.appendChild(document.createElement("div"));
    this.canvas = this.content.appendChild(document.createElement("canvas"));
    this.count = 0;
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

  // Writes as much of `text` as fits in `width`.
  write(context, text, x, y, width) {
    context.fillText(fitName(text, Math.floor(width / this.letter)), x, y + 13, width);
  }
}
