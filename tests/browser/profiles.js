// The files that the cases report on.
import { file } from "./harness.js";
import { savedProfile } from "./support.js";

const HOSTILE =
  "</script></title></metadata><img src=x onerror=alert(1)>]]><!--&amp;\"'\n\x1b[2J\\xff";
export const HOSTILE_SHOWN = HOSTILE.replace("\n", "\\x0a").replace("\x1b", "\\x1b");

// 4 s of two threads. One spins: in `parse` for the first second, then in `sort`.
export const server = file("server.json", savedProfile([
  { tid: 10, name: "server", runs: [[["main", "poll"], 400, "sleeping"]] },
  { tid: 11, name: "indexer", runs: [
    [["main", "index", "parse", "hash"], 100, "running"],
    [["main", "index", "sort", "sort", "hash"], 100, "running"],
    [["main", "index", "sort"], 200, "running"]] },
]));

export const hostile = file("hostile.json", savedProfile([
  { tid: 10, name: HOSTILE, runs: [[[HOSTILE], 400, "running", { note: 0 }]] },
  { tid: 11, name: HOSTILE, runs: [
    [[{ function: "wait", file: HOSTILE }], 400, "uninterruptible", { call: 1 }]] },
], {
  processes: [{ pid: 10, name: HOSTILE, host: HOSTILE, container: HOSTILE }],
  calls: [{}, { syscall: HOSTILE, wchan: HOSTILE }],
  notes: [{ activity: HOSTILE, detail: HOSTILE }],
  warnings: [HOSTILE],
}));

// Names that a careless search confuses. Each count is a power of two, so a sum tells its parts.
export const confusing = file("confusing.json", savedProfile([
  { tid: 12, name: "run-1", runs: [
    [["main", "parse"], 1, "running"],
    [["main", "Parse"], 2, "running"],
    [["main", "parse_all"], 4, "running"],
    [["main", "a+b"], 8, "running"]] },
  { tid: 123, inner_tid: 7, name: "Run-2", runs: [
    [["main", "aab"], 16, "running"],
    [["main", "F::operator()"], 32, "running"]] },
  { tid: 13, name: "io 12", runs: [
    [["main", "F::operator[]"], 64, "running"],
    [["run2"], 128, "running"],
    [["cut"], 256, "running", { end: "max_depth" }]] },
]));
// What is typed, and the --include that means the same.
export const SEARCHES = [
  ...["parse", "^parse$", "(?i)^PARSE", "run", "a.b|cut", "\\Aa\\Q+\\Eb\\z", "n[[:digit:]]", "[]+]",
    "r(?!s)", "none"].map((text) => [text, text]),
  ...["a+b", "operator()", "operator[]", "operator("].map((text) => [text, `\\Q${text}`]),
];

// Two static functions of one name, and a guessed caller.
export const namesakes = file("namesakes.json", savedProfile([
  { tid: 10, name: "tool", runs: [
    [["main", "a", { function: "helper", file: "/src/a.c" }], 1, "running"],
    [["main", "b", { function: "helper", file: "/src/x/b.c" }], 3, "running"],
    [["main", "c", { function: "helper", file: "/src/y/b.c" }], 4, "running"],
    [["main", { function: "c", guessed: true }, "leaf"], 8, "running"]] },
]));

const mutexWait = (mutex) =>
  ({ syscall: "futex", arguments: [mutex, "0x80", "0x2", "0x0", "0x0", "0x0"] });
const locks = (name, call, note) =>
  [[[name, "pthread_mutex_lock"], 200, "sleeping", { call, note }]];
export const deadlock = file("deadlock.json", savedProfile([
  { tid: 10, name: "payer", runs: locks("pay", 1, 0) },
  { tid: 11, name: "auditor", runs: locks("audit", 2, null) },
], {
  processes: [{ pid: 10, name: "bank", host: "db1", facts: { mutex_waits: [
    { tid: 10, mutex: "0xb0", owner: 11 }, { tid: 11, mutex: "0xa0", owner: 10 }] } }],
  calls: [{}, mutexWait("0xb0"), mutexWait("0xa0")],
  notes: [{ activity: "Holding the GIL" }],
  warnings: ["no symbols for libbank.so"],
  stats: { started_ns: 17e17, missed_ticks: 50 },
}));

export const job = file("job.json", savedProfile(
  [2, 0, 1].map((rank, process) =>
    ({ process, tid: 50 + process, name: "solver", runs: [
      [[{ function: "main", guessed: true }, "solve"], 10 + rank, "running"]] })),
  { processes: [2, 0, 1].map((rank, process) => ({ pid: 50 + process, name: "solver",
    facts: { environment: [{ name: "PMI_RANK", value: `${rank}` }] } })) }));

// More frames than a picture draws.
export const many = file("many",
  Array.from({ length: 50000 }, (_, i) => `main;g${i % 7};h${i % 499};f${i} 1\n`).join(""));
export const deep = file("deep", `${"f;".repeat(20000)}leaf 1\n`);
export const tall =
  file("tall", `main;wide 90\nmain;${"f;".repeat(200)}leaf;${"g;".repeat(99)}g 10\n`);
// Upright, it would have its wide frames just below the edge of a laptop's window.
export const spike = file("spike", `main;wide 999\nmain;${"f;".repeat(27)}leaf 1\n`);

// Each name, and what a frame of 24 columns shows of it.
export const LONG_NAMES = [
  ["java.util.concurrent.ThreadPoolExecutor.getTask", "…getTask"],
  ["org.example.shop.web.Cart$Item.price", "…web.Cart$Item.price"],
  ["github.com/acme/store/db.(*Conn).Query", "…store/db.(*Conn).Query"],
  ["net/http.(*persistConnection).readLoop.func1", "…readLoop.func1"],
  ["slices.pdqsortCmpFunc[go.shape.struct { a/b.C }]", "slices.pdqsortCmpFunc[…]"],
  ["std::vector<std::pair<int, long>>::push_back", "…vector<…>::push_back"],
  ["<alloc::vec::Vec<T> as core::ops::Drop>::drop", "…drop"],
  ["ns::Thing::operator<<(a::B)", "…Thing::operator<<(a::B)"],
  ["Thread._bootstrap_inner (threading.py)", "Thread._bootstrap_inner"],
  ["rebuild_the_whole_index.part.0", "rebuild_the_whole_index…"],
  ["libboost_filesystem.so.1.74.0", "libboost_filesystem.so.…"],
  ["libstdc++.so.6.0.30+0xd4490", "libstdc++.so.6.0.30+0xd…"],
];
export const longNames = file("names",
  `${LONG_NAMES.map(([name]) => name).join(";")} 170\nrest 1010\n`);
