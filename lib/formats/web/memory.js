// Keeps the page's selection in the browser's history, for Back, Forward and Reload.
/* exported Memory */

class Memory {
  // `stamp` tells this profile from another that is later written to the same file.
  constructor(stamp) {
    this.stamp = stamp;
  }

  recall() {
    return history.state?.stamp === this.stamp ? JSON.parse(history.state.selection) : null;
  }

  // A `step` is a change that Back undoes.
  keep(selection, { step }) {
    const state = { stamp: this.stamp, selection: JSON.stringify(selection) };
    if (history.state?.stamp === state.stamp && history.state.selection === state.selection) return;
    try {
      history[step ? "pushState" : "replaceState"](state, "");
    } catch {
      // Browsers refuse this when it comes too often, and in sandboxed frames.
    }
  }
}
