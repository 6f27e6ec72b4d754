// Expressions as --include and --thread take them, so that a selection here is the same as there.
/* exported Search, exactly, threadTest */

const PERL_CLASSES = {
  alnum: "a-zA-Z0-9", alpha: "a-zA-Z", blank: " \\t", digit: "0-9", lower: "a-z", upper: "A-Z",
  punct: "!-/:-@\\[-`{-~", space: "\\s", word: "\\w", xdigit: "0-9a-fA-F",
};
const PERL_ESCAPES = { A: "^", z: "$", Z: "$", h: "[ \\t]" };
const PERL_MEMBER = /\[:(\^?\w+):\]|\\.|./gs;
const PERL_TOKEN =
  /\\Q(.*?)(?:\\E|$)|\\.|(\[\^?)(\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*)\]|\(\?P<|./gs;

function quoted(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

// The expression that finds this name and no other.
function exactly(name) {
  return `^${quoted(name)}$`;
}

// Null for an expression that is wrong, or that JavaScript would read in another sense than Perl.
function perlPattern(text, { whole = false } = {}) {
  let known = !/\\x[{89a-f]/i.test(text);
  const checked = (token) => {
    known &&= !/^\\[^\W\d_bBdDsSwWfknrtx]$/.test(token);
    return token;
  };
  const member = (token, name) => {
    if (!name) return token === "]" ? "\\]" : checked(token);
    known &&= Object.hasOwn(PERL_CLASSES, name);
    return PERL_CLASSES[name];
  };
  const anyCase = text.startsWith("(?i)");
  const source = text.slice(anyCase ? 4 : 0).replace(PERL_TOKEN, (token, plain, open, members) => {
    if (plain !== undefined) return quoted(plain);
    if (open) {
      known &&= members !== "";
      return `${open}${members.replace(PERL_MEMBER, member)}]`;
    }
    if (token === "(?P<") return "(?<";
    return (token[0] === "\\" && PERL_ESCAPES[token[1]]) || checked(token);
  });
  // Only with `u` is an emoji one character, but that flag refuses some of Perl's syntax, as `\:`.
  for (const flags of known ? ["u", ""] : []) {
    try {
      const pattern = new RegExp(source, anyCase ? `i${flags}` : flags);
      return whole ? new RegExp(`^(?:${source})$`, pattern.flags) : pattern;
    } catch {
      continue;
    }
  }
  return null;
}

// Keeps the threads whose name holds a match, or whose whole id matches. Null for no expression.
function threadTest(text) {
  const [inName, asId] = [perlPattern(text), perlPattern(text, { whole: true })];
  return inName && ((thread) => inName.test(thread.name) || thread.ids.some((id) => asId.test(id)));
}

// One reading of the text, never two. It is plain if it is no expression, or if it has signs and
// stands just so in a name, as `operator()` does.
class Search {
  // What `isFunction` denies, such as [truncated], is found only by its whole name.
  constructor(text, names, isFunction) {
    const pattern = perlPattern(text);
    const signs = !text.startsWith("^") && /[\\*+?()[\]{}|]|\$./.test(text);
    this.text = text;
    this.plain = !pattern || (signs && names.some((name) => name.includes(text)));
    const test = (name, i) => {
      if (!isFunction(i)) return text === name || text === exactly(name);
      return this.plain ? name.includes(text) : pattern.test(name);
    };
    this.found = text ? Uint8Array.from(names, test) : new Uint8Array(names.length);
  }

  // What a reader must know to trust the figures.
  get remark() {
    if (this.plain) return " (as plain text)";
    const caseless = this.found.includes(1) || this.text.startsWith("(?i)");
    return caseless ? "" : "; (?i) ignores case";
  }
}
