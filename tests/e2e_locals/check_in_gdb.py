"""Checks the values of `hotstack dump --locals` against gdb's, for all that `bt full` lists.

    DUMP=dump.json gdb -batch -x check_in_gdb.py PROGRAM CORE

gdb spells values in its own way, so hotstack's text is parsed, and each part is held against the
part of gdb's value that it stands for. The last line has the counts.
"""

import collections
import difflib
import json
import math
import os
import re
import struct

import gdb

TEXT = r'"((?:[^"\\]|\\.)*)"(…(?: \(len (\d+)\))?)?'
DECLARED_BASE = r"\w+::[^{}=]* = \{…\}"  # gdb lists nothing for it
ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class Differs(Exception):
    pass


def expect(ours, theirs):
    if ours != theirs:
        raise Differs(f"{ours!r} is not {theirs!r}")


def plain(value):
    return value.type.strip_typedefs().unqualified()


def members(value):
    """As pairs of name and value, with those of bases and anonymous structs in their stead."""
    for field in plain(value).fields():
        if not hasattr(field, "bitpos") or field.bitpos is None:
            continue
        if field.is_base_class or (not field.name and plain(value[field]).code
                                   == gdb.TYPE_CODE_STRUCT):
            yield from members(value[field])
        elif not (field.name or "").startswith("_vptr"):
            yield field.name, value[field]


def is_struct(value):
    return plain(value).code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)


def is_empty(value):
    kind = plain(value)
    if kind.code != gdb.TYPE_CODE_STRUCT or kind.sizeof > 1:
        return False
    # In C and C++, a size of 0 is that of a type which is only declared.
    return (all(is_empty(part) for _, part in members(value)) if kind.sizeof == 1
            else gdb.selected_frame().language() not in ("c", "c++"))


def find(value, wanted):
    for name, part in members(value) if is_struct(value) else ():
        if wanted(name, part):
            return part
    for _, part in members(value) if is_struct(value) else ():
        if (found := find(part, wanted)) is not None:
            return found
    return None


def sequence(value):
    """A pointer to the first item, and the length."""
    kind = plain(value)
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return value, kind.range()[1] + 1
    first = find(value, lambda _, part: plain(part).code == gdb.TYPE_CODE_PTR)
    if first is None:  # a std::string that is only declared
        words = value.address.cast(gdb.lookup_type("char").pointer().pointer())
        return words[0], int(words[1])
    if (end := find(value, lambda name, _: name == "_M_finish")) is not None:
        return first, int(end - first)
    if kind.name.startswith("alloc::vec::Vec<"):
        first = first.cast(kind.template_argument(0).pointer())
    names = ("len", "length", "_M_len", "_M_string_length", "_M_extent_value")
    return first, int(find(value, lambda name, _: name in names))


def variant_in(value):
    """Of an enum of Rust, gdb lists only the variant in use, as a struct within the enum's name."""
    kind = plain(value)
    for field in kind.fields() if is_struct(value) else ():
        if (field.type.name == f"{kind.name}::{field.name}"
                and gdb.selected_frame().language() == "rust"):
            return field.name, value[field]
    return None


def item(first, index):
    if plain(first).code == gdb.TYPE_CODE_ARRAY:
        return first[index]
    return (first + index).dereference()


class Reader:
    def __init__(self, text):
        raw = re.sub(rb"\\x(..)", lambda escape: bytes([int(escape[1], 16)]), text.encode())
        self.rest = raw.decode(errors="surrogateescape")

    def take(self, pattern):
        if found := re.match(pattern, self.rest, re.DOTALL):
            self.rest = self.rest[found.end():]
        return found

    def text(self, found, first, length):
        spelled = re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), found[1])
        ours = spelled.encode(errors="surrogateescape")
        if plain(first).code == gdb.TYPE_CODE_ARRAY:
            theirs = bytes(int(first[i]) & 255 for i in range(len(ours)))
        else:
            read = gdb.selected_inferior().read_memory
            theirs = bytes(read(int(first), len(ours))) if ours else b""
        expect(ours, theirs)
        if found[3]:
            expect(int(found[3]), length)
        elif not found[2] and len(ours) != length:
            expect(0, int(item(first, len(ours))))

    def parts(self, close, check_part):
        index = 0
        while not self.take(r"(, )?…?" + close):
            self.take(", ")
            check_part(index)
            index += 1

    def check(self, value):
        kind = plain(value)
        if self.take(r"<[a-z ]+>|\{…\}|\[…\]|\{\}"):
            return
        if kind.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            pointer = value if kind.code == gdb.TYPE_CODE_PTR else value.referenced_value().address
            expect(int(self.take("0x[0-9a-f]+")[0], 16), int(pointer))
            if found := self.take(" " + TEXT):
                self.text(found, pointer, None)
            elif self.take(" -> "):
                self.check(pointer.dereference())
        elif kind.code == gdb.TYPE_CODE_ARRAY or is_struct(value):
            self.check_composite(value)
        elif kind.code == gdb.TYPE_CODE_FLT:
            ours = float(self.take(r"[-+.\w]+")[0])
            theirs = float("nan" if "invalid" in str(value) else value)
            form = "f" if kind.sizeof == 4 else "d"
            if kind.sizeof > 8 and math.isclose(ours, theirs, rel_tol=1e-15):
                return
            if not (math.isnan(ours) and math.isnan(theirs)):
                expect(struct.pack(form, ours), struct.pack(form, theirs))
        else:
            word = self.take(r"(-?\w+)( '.')?")[1]
            names = {"false": 0, "true": 1}
            if kind.code == gdb.TYPE_CODE_ENUM:
                names = {f.name.split("::")[-1]: f.enumval for f in kind.fields()}
            theirs = int(value) if kind.sizeof <= 8 else int(value.format_string(format="x"), 16)
            expect((names[word] if word in names else int(word)) % 256 ** kind.sizeof,
                   theirs % 256 ** kind.sizeof)

    def check_composite(self, value, is_variant=False):
        fields = [(name, part) for name, part in members(value) if not is_empty(part)
                  ] if is_struct(value) else []
        name = plain(value).name or ""
        is_sequence = not is_struct(value) or re.match(
            r"std::(__cxx11::)?(basic_string|vector<|span<)|alloc::(string|vec|boxed)::|&|\*", name
        ) or "len" in dict(fields)
        if is_sequence and (found := self.take(r"(?:len (\d+) )?(?=[\[\"])")):
            first, length = sequence(value)
            expect(int(found[1] or length), length)
            if text := self.take(TEXT):
                self.text(text, first, length)
            elif self.take(r"\["):
                self.parts(r"\]", lambda index: self.check(item(first, index)))
        elif variant := variant_in(value):
            expect((self.take(r"\w+") or [""])[0], variant[0])
            if self.rest[:1] in ("(", "{"):
                self.check_composite(variant[1], is_variant=True)
        elif (len(fields) == 1 and not is_variant and re.match("(std|core|alloc)::", name)
              and not re.match(r"\{" + DECLARED_BASE, self.rest)):
            self.check(fields[0][1])
        elif self.take(r"\("):
            self.parts(r"\)", lambda index: self.check(fields[index][1]))
        elif self.take(r"\{"):
            def check_member(_):
                if self.take(DECLARED_BASE):
                    return
                named = self.take(r"([^ ,{}]+) = ")
                unnamed = [part for name, part in fields if not name]
                if named:
                    at = [name for name, _ in fields].index(named[1])
                    self.check(fields.pop(at)[1])
                else:
                    self.check(unnamed[0])
                    fields.pop([name for name, _ in fields].index(None))
            self.parts(r"\}", check_member)
        else:
            raise Differs("it has another shape")


def variables_of(frame):
    """By name, each from the outermost block inward."""
    found = collections.defaultdict(list)
    block = frame.block()
    while block:
        for symbol in block:
            if symbol.is_argument or symbol.is_variable or symbol.is_constant:
                found[symbol.name.split("::")[-1]].insert(0, symbol)
        block = None if block.function else block.superblock
    return found


def value_of(symbol, frame, at_entry=False):
    try:
        value = gdb.parse_and_eval(symbol.name + "@entry") if at_entry else symbol.value(frame)
        if symbol.name.startswith("&"):
            value = value.dereference()
        value.format_string(max_elements=1, max_depth=1)
        parts = [part for _, part in members(value)] if is_struct(value) else []
        return None if all(part.is_optimized_out for part in parts or [value]) else value
    except gdb.error:
        return None


def fault_in(text, value):
    reader = Reader(text)
    try:
        reader.check(value)
        expect(reader.rest, "")
    except (Differs, gdb.error, LookupError, TypeError, ValueError) as fault:
        return f"{fault!r} before {reader.rest[:40]!r}"
    return None


def true_entry_values(name, frame):
    """gdb 13 can get a value at entry wrong in an inlined call, and right in the frame around."""
    if (frame.type() != gdb.INLINE_FRAME
            or "entry_value" not in gdb.execute("info address " + name, to_string=True)):
        return []
    outer = frame
    while outer.type() == gdb.INLINE_FRAME:
        outer = outer.older()
    outer.select()
    arguments = [alike[0] for alike in variables_of(outer).values() if alike[0].is_argument]
    values = [value_of(symbol, outer, at_entry=True) for symbol in arguments]
    frame.select()
    return [value for value in values if value is not None]


def check_frame(ours, frame, counts):
    symbols = variables_of(frame)
    names = [variable["name"] for variable in ours["variables"]]
    for index, variable in enumerate(ours["variables"]):
        name = variable["name"]
        alike = symbols.get(name.removesuffix("@entry")) or symbols.get("&" + name, [])
        # gdb merges two variables of one name in one block, and does not keep their order.
        values = [value_of(symbol, frame, "@" in name) for symbol in alike]
        if len(alike) == names.count(name) == 1 or variable["lack"]:
            values = values[-1:] if names[index + 1:].count(name) == 0 else values[:1]
        values = [value for value in values if value is not None]
        where = f"{ours['function'][:60]}: {name} = {variable['value'][:80] or variable['lack']}"
        if variable["lack"] or not values:
            outcome = ("only_hotstack" if not variable["lack"] else "neither" if not values
                       else "not_yet_declared" if variable["lack"] == "not yet declared"
                       else "only_gdb")
            counts[outcome] += 1
            if outcome.startswith("only"):
                print(outcome, where)
            continue
        faults = [fault_in(variable["value"], value) for value in values]
        if not all(faults):
            counts["equal"] += 1
        elif any(not fault_in(variable["value"], one) for one in true_entry_values(name, frame)):
            counts["gdb_is_wrong"] += 1
        else:
            counts["differ"] += 1
            print("DIFFERS", ascii(where), ascii(faults))
    for name, alike in symbols.items():
        if (name.lstrip("&") not in names and not ours["lack"] and not re.match(r"__|[~.]", name)
                and not alike[0].is_constant and value_of(alike[0], frame) is not None):
            counts["only_gdb"] += 1
            print("only_gdb", ours["function"], name, "is not listed")


def main():
    with open(os.environ["DUMP"], encoding="utf-8") as file:
        dump = json.load(file)
    for setting in ("backtrace past-main on", "print entry-values no", "print object off"):
        gdb.execute("set " + setting)
    gdb.execute("disable pretty-printer", to_string=True)
    threads = {thread.ptid[1]: thread for thread in gdb.selected_inferior().threads()}
    counts = collections.Counter(equal=0, differ=0, only_gdb=0, only_hotstack=0)
    for stack in dump["processes"][0]["values"]:
        if stack["tid"] not in threads:
            continue
        threads[stack["tid"]].switch()
        theirs = []
        frame = gdb.newest_frame()
        while frame and len(theirs) < 200:
            if frame.type() != gdb.TAILCALL_FRAME and frame.function():
                theirs.append(frame)
            try:
                frame = frame.older()
            except gdb.error:
                break
        lines = [dump["frames"][frame["frame"]]["line"] for frame in stack["frames"]]
        their_lines = [frame.find_sal().line for frame in theirs]
        matcher = difflib.SequenceMatcher(None, lines, their_lines, autojunk=False)
        for first, other, count in matcher.get_matching_blocks():
            for i in range(count):
                theirs[other + i].select()
                check_frame(stack["frames"][first + i], theirs[other + i], counts)
    print(json.dumps(counts))


main()
