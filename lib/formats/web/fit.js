/* exported fitName */
"use strict";

// A function's name in at most `columns`. Template arguments go first, since the method comes after
// them, and then the outer scopes.
function fitName(name, columns) {
  if (name.length <= columns) return name;
  if (columns < 3) return "";
  let short = "";
  let depth = 0;
  for (let i = 0; i < name.length; i++) {
    const sign = ["-", "operator", "operator<"].some((before) => name.endsWith(before, i));
    if (name[i] === "<" && i > 0 && !sign) {
      if (depth++ === 0) short += "<…>";
    } else if (depth === 0) {
      short += name[i];
    } else if (name[i] === ">" && !sign) {
      depth--;
    }
  }
  if (depth > 0) short = name;
  for (let at = short.indexOf("::"); at >= 0 && short.length > columns; at = short.indexOf("::")) {
    short = short.slice(at + 2);
  }
  if (short.length <= columns) return short;
  return `${short.slice(0, columns - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}
