// Figures as the text report writes them.
/* exported percent, samplesInWords, shareInWords */

function percent(part, whole) {
  const value = whole > 0 ? 100 * (part / whole) : 0;
  // A tie goes to the even digit, as in C. The only ties of a double are .25 and .75.
  return `${(value % 1 === 0.25 ? value - 0.05 : value).toFixed(1)}%`;
}

function samplesInWords(count) {
  return `${count.toLocaleString("en")} sample${count === 1 ? "" : "s"}`;
}

// Both are { count, running }. The text report gives shares of the running samples, so those are
// told too where they differ.
function shareInWords(part, whole) {
  const share = `${samplesInWords(part.count)}, ${percent(part.count, whole.count)}`;
  if (part.running === 0 || whole.running === whole.count) return share;
  return `${share}; ${percent(part.running, whole.running)} of the running`;
}
