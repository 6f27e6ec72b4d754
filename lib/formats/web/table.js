// The table of functions.
/* global fitName, percent */
/* exported Table */

class Table {
  constructor(element, model, { pickFunction }) {
    Object.assign(this, { element, model, key: "self", most: 50 });
    this.more = document.getElementById("more");
    this.more.addEventListener("click", () => {
      this.most *= 4;
      this.draw();
    });
    for (const heading of element.querySelectorAll("th[data-key]")) {
      heading.addEventListener("click", () => {
        this.key = heading.dataset.key;
        this.draw();
      });
    }
    element.tBodies[0].addEventListener("click", (event) => {
      const row = event.target.closest("tr");
      if (row && getSelection().isCollapsed) pickFunction(row.cells[2].title);
    });
  }

  // With `found`, only those functions are listed.
  show(tally, samples, found) {
    Object.assign(this, { tally, samples, found });
    this.draw();
  }

  draw() {
    const { labels, homes, functions } = this.model;
    const { self, total } = this.tally;
    const listed = [];
    for (let label = 0; label < functions; label++) {
      if (total[label] > 0 && (!this.found || this.found[label])) listed.push(label);
    }
    listed.sort({
      self: (a, b) => self[b] - self[a] || total[b] - total[a],
      total: (a, b) => total[b] - total[a] || self[b] - self[a],
      name: (a, b) => (labels[a] < labels[b] ? -1 : 1),
    }[this.key]);

    const body = this.element.tBodies[0];
    const columns = Math.max(20, Math.floor(this.element.rows[0].cells[2].clientWidth / 7.3) - 2);
    body.replaceChildren();
    for (const label of listed.slice(0, this.most)) {
      const row = body.appendChild(document.createElement("tr"));
      for (const count of [self[label], total[label]]) {
        const cell = row.insertCell();
        const share = percent(count, this.samples);
        cell.textContent = `${count.toLocaleString("en")} ${share.padStart(7)}`;
        cell.style.setProperty("--share", share);
      }
      const name = labels[label];
      Object.assign(row.insertCell(), { textContent: fitName(name, columns), title: name });
      row.insertCell().textContent = homes[label];
    }
    this.more.hidden = listed.length <= this.most;
    this.more.textContent = `Show more of ${listed.length.toLocaleString("en")}`;
    for (const heading of this.element.querySelectorAll("th[data-key]")) {
      const order = this.key === "name" ? "ascending" : "descending";
      heading.ariaSort = heading.dataset.key === this.key ? order : null;
    }
  }
}
