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
    const body = element.tBodies[0];
    const pick = (row) => pickFunction(model.labels[row.dataset.label]);
    body.addEventListener("click", (event) => {
      const row = event.target.closest("tr");
      if (row && getSelection().isCollapsed) pick(row);
    });
    body.addEventListener("keydown", (event) => {
      const row = event.target;
      const next = { ArrowUp: row.previousSibling, ArrowDown: row.nextSibling }[event.key];
      if (event.key === "Enter") pick(row);
      if (!next) return;
      event.preventDefault();
      next.focus();
    });
  }

  // With `found`, only those functions are listed.
  show(tally, samples, found) {
    Object.assign(this, { tally, samples, found });
    this.draw();
  }

  // For each of `labels`, its samples by site.
  sitesOf(labels) {
    const sites = new Map(labels.map((label) => [label, new Map()]));
    this.tally.siteTotal.forEach((count, site) => {
      if (count > 0) sites.get(this.model.labelOf[site])?.set(site, count);
    });
    return sites;
  }

  // Functions of one name share a row, as in the text report, and each file has its own share.
  row(label, sites, columns) {
    const row = Object.assign(document.createElement("tr"), { tabIndex: -1 });
    row.dataset.label = label;
    for (const count of [this.tally.self[label], this.tally.total[label]]) {
      const cell = row.insertCell();
      const share = percent(count, this.samples);
      const samples = document.createElement("span");
      samples.textContent = `${count.toLocaleString("en")}  `;
      cell.append(samples, share.padStart(6));
      cell.style.setProperty("--share", share);
    }
    const name = this.model.labels[label];
    const { homes, guessed } = this.model.origins(sites);
    const doubt = guessed === 0 ? ""
      : guessed < this.tally.total[label] ? " (some guessed)" : " (guessed)";
    const fitted = fitName(name, Math.max(columns - doubt.length, 12)) + doubt;
    Object.assign(row.insertCell(), { textContent: fitted, title: name });
    const where = homes.map(([home, count]) =>
      (homes.length > 1 ? `${home} ${percent(count, this.samples)}` : home)).join(", ");
    Object.assign(row.insertCell(), { textContent: where, title: where });
    return row;
  }

  draw() {
    const { labels, frameLabels } = this.model;
    const { self, total } = this.tally;
    const listed = [];
    for (let label = 0; label < frameLabels; label++) {
      if (total[label] > 0 && (!this.found || this.found[label])) listed.push(label);
    }
    listed.sort({
      self: (a, b) => self[b] - self[a] || total[b] - total[a],
      total: (a, b) => total[b] - total[a] || self[b] - self[a],
      name: (a, b) => (labels[a] < labels[b] ? -1 : 1),
    }[this.key]);

    const body = this.element.tBodies[0];
    const focused = document.activeElement.dataset.label;
    const shown = listed.slice(0, this.most);
    const sites = this.sitesOf(shown);
    const columns = Math.floor((this.element.rows[0].cells[2].clientWidth - 16) / 7.3);
    body.replaceChildren(...shown.map((label) => this.row(label, sites.get(label), columns)));
    // The rows are one stop for Tab, and the arrows move among them.
    const same = [...body.rows].find((row) => row.dataset.label === focused);
    (same ?? body.rows[0])?.setAttribute("tabindex", 0);
    same?.focus({ preventScroll: true });
    this.more.hidden = listed.length <= this.most;
    this.more.textContent = `Show more of ${listed.length.toLocaleString("en")}`;
    for (const heading of this.element.querySelectorAll("th[data-key]")) {
      const order = this.key === "name" ? "ascending" : "descending";
      heading.ariaSort = heading.dataset.key === this.key ? order : null;
    }
  }
}
