// Names in little room. fit_name.cc does the same for a picture that is read without scripts.
/* exported fitName, fitText */
"use strict";

function fitText(text, columns) {
  if (text.length <= columns) return text;
  return columns < 3 ? "" : `${text.slice(0, columns - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

// Without what is between the brackets of templates and of Go's generics.
function withoutTypeArguments(name) {
  let kept = "";
  let depth = 0;
  for (let i = 0; i < name.length; i++) {
    const follows = (...texts) => texts.some((text) => name.endsWith(text, i));
    const opens = name[i] === "<" || (name[i] === "[" && !follows("_"));
    const closes = name[i] === ">" || name[i] === "]";
    const sign = (opens || closes) && follows("-", "operator", "operator<");
    if (opens && !sign && (depth > 0 || (i > 0 && !follows(".", " ")))) {
      if (depth++ === 0) kept += name[i] === "<" ? "<…>" : "[…]";
    } else if (depth === 0) {
      kept += name[i];
    } else if (closes && !sign) {
      depth--;
    }
  }
  return depth === 0 ? kept : name;
}

// A clone, a closure or a library's version says nothing without what comes before it.
const NO_NAME_ALONE =
  /^(\{|(cold|part|isra|constprop|llvm|lto_priv|func|gowrap|deferwrap|abi|operator|so)?([.\d(]|$))/;

// Where `name` can begin, as it loses its packages, namespaces and classes.
function scopeStarts(name) {
  const starts = [0];
  // Code without a symbol is named by its file, whose dots part no scopes.
  if (name.startsWith("[") || name.includes("+0x")) return starts;
  for (let i = 1, depth = 0; i < name.length; i++) {
    const last = name[i - 1];
    if (last === "(" || last === "{" || (i === 1 && last === "<")) depth++;
    if (last === ")" || last === "}" || (last === ">" && name.startsWith("::", i))) {
      depth = Math.max(depth - 1, 0);
    }
    const parts = last === "." || last === "/" || name.endsWith("::", i);
    if (depth === 0 && parts && !NO_NAME_ALONE.test(name.slice(i))) starts.push(i);
  }
  return starts;
}

// Where the last word begins, if that is a place in the source: ` (a.py:7)` or ` /srv/a.js:7:1`.
function placeStart(name) {
  if (name.endsWith(")") && name.includes(" (")) return name.lastIndexOf(" (");
  return name.includes(" ") && /:\d+$/.test(name) ? name.lastIndexOf(" ") : name.length;
}

// A function's name in at most `columns`. Type arguments go first, then its place in the source,
// then its scopes from the outermost on.
function fitName(name, columns) {
  if (columns < 3 || name.length <= columns) return fitText(name, columns);
  const place = placeStart(name);
  const bare = withoutTypeArguments(name.slice(0, place));
  if (bare.length + name.length - place <= columns) return bare + name.slice(place);
  if (bare.length <= columns) return bare;
  const starts = scopeStarts(bare);
  const start = starts.find((at) => bare.length - at < columns);
  return start ? `…${bare.slice(start)}` : fitText(bare.slice(starts.at(-1)), columns);
}
