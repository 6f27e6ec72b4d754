"""Does the verdict name the cause of staged incidents, and leave healthy programs alone?

Each file in causes/incidents and causes/healthy is a stage: a program that gets into the state
that its header describes. An incident follows the mechanism of a public bug report. The stages and
their patterns are model-written. A header may have these lines:

    Report: URL      the bug report
    Names: REGEX     must match the verdict's text; all such lines must
    Load: busy       it keeps a CPU busy, so no two such stages run together
    Flags: WORDS     for the compiler
    Plugin: FILE     the source is also built as this library, with PLUGIN defined

A stage starts in an empty folder, with a free loopback port in $PORT. It prints `ready`,
`ready PID` if hotstack is to look at another process than the first, or `ready PID OTHER` if the
cause lies in a third; or else `skip REASON`. In a pattern, $PORT and $OTHER are those numbers.

An incident is named if the state is `trouble` and all its patterns match. A healthy stage is a
false alarm if the state is `trouble` or there is any finding.

CAUSES=REGEX picks stages by name, as in incidents/NAME. CAUSES_KEEP=FOLDER saves the JSON."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import HOTSTACK, Report, case, run
from programs_loads import free_port, nginx_program

STAGES = Path(__file__).resolve().with_suffix("")
PYTHON = "/usr/bin/python3"
INTERPRETERS = {".sh": "bash", ".py": PYTHON, ".js": "node"}
COMPILERS = {
    ".c": ["gcc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{STAGES}"],
    ".cc": ["g++", "-std=c++17", "-O2", "-g", "-pthread", f"-I{STAGES}"],
    ".rs": ["rustc", "--edition=2021", "-O", "-g"],
}
QUIET_AT_ONCE = 4
START_SECONDS = 60
SETTLE_SECONDS = 0.5  # a stage says that it is ready just before its last step


@dataclass(frozen=True)
class Stage:
    path: Path

    @property
    def name(self) -> str:
        return f"{self.path.parent.name}/{self.path.stem}"

    @property
    def is_incident(self) -> bool:
        return self.path.parent.name == "incidents"

    def header(self, key: str) -> list[str]:
        text = self.path.read_text()
        values = re.findall(rf"^(?:#|//) {key}: (.*)$", text, re.MULTILINE)
        if len(values) != text.count(f" {key}:"):  # as when clang-format refills a comment
            raise RuntimeError(f"in {self.name}, each {key}: must begin a line of its own")
        return values


@dataclass
class Running:
    pid: int
    numbers: dict[str, str]  # for the patterns


@dataclass
class Outcome:
    mark: str
    detail: str


class Skipped(Exception):
    """The stage needs a program that is not installed."""


def all_stages() -> list[Stage]:
    return [Stage(path) for kind in ("incidents", "healthy")
            for path in sorted((STAGES / kind).iterdir())
            if path.suffix in INTERPRETERS | COMPILERS]


def command_of(stage: Stage, folder: Path) -> list[str]:
    if stage.path.suffix in INTERPRETERS:
        return [INTERPRETERS[stage.path.suffix], str(stage.path)]
    compiler = [*COMPILERS[stage.path.suffix], stage.path, *" ".join(stage.header("Flags")).split()]
    for library in stage.header("Plugin"):
        run(*compiler, "-DPLUGIN", "-shared", "-fPIC", "-o", folder / library)
    run(*compiler, "-o", folder / "service")
    return [str(folder / "service")]


def await_announcement(output: Path) -> list[str]:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        text = output.read_text(errors="replace")
        if found := re.search(r"^skip (.*)\n", text, re.MULTILINE):
            raise Skipped(found[1])
        if found := re.search(r"^ready\b(.*)\n", text, re.MULTILINE):
            return found[1].split()
        time.sleep(0.05)
    raise RuntimeError(f"it did not start: {output.read_text(errors='replace')[-500:]}")


@contextmanager
def staged(stage: Stage, nginx: Path) -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)  # some servers run as nobody
        port = str(free_port())
        environment = {"PATH": os.environ["PATH"], "HOME": name, "TMPDIR": name, "PORT": port,
                       "PYTHON": PYTHON, "NGINX_PROGRAM": str(nginx)}
        # Its output goes to a file, so that it has no pipe to a process outside the stage.
        output = folder / "output"
        output.touch()
        with subprocess.Popen([sys.executable, STAGES / "keeper.py", output,
                               *command_of(stage, folder)],
                              cwd=folder, env=environment, start_new_session=True, text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
            assert keeper.stdout
            first = keeper.stdout.readline()
            if not first:
                raise RuntimeError("it could not be run")
            pid, *other = await_announcement(output) or [first]
            time.sleep(SETTLE_SECONDS)
            yield Running(int(pid), {"PORT": port} | dict(zip(["OTHER"], other)))


def unmatched(stage: Stage, running: Running, text: str) -> list[str]:
    text = text.replace(stage.path.stem, "")  # the source file's name gives the cause away
    patterns = stage.header("Names")
    for name, number in running.numbers.items():
        patterns = [pattern.replace(f"${name}", rf"\b{number}\b") for pattern in patterns]
    return [pattern for pattern in patterns if not re.search(pattern, text)]


def judge(stage: Stage, running: Running, answer: str) -> Outcome:
    profile = json.loads(answer)
    verdict = profile.get("verdict", {"state": "none", "text": ""})
    alarmed = verdict["state"] == "trouble"
    detail = f"{verdict['state']}: {verdict['text']}"
    if stage.is_incident:
        lacks = unmatched(stage, running, verdict["text"])
        detail += "".join(f" [lacks {pattern}]" for pattern in lacks)
        return Outcome("named" if alarmed and not lacks else "MISSED", detail)
    findings = profile.get("findings", [])
    detail += "".join(f" [{finding['kind']}: {finding['text']}]" for finding in findings)
    return Outcome("ALARM" if alarmed or findings else "quiet", detail)


def attempt(stage: Stage, nginx: Path) -> Outcome:
    try:
        with staged(stage, nginx) as running:
            answer = run("timeout", 60, HOTSTACK, running.pid, "-f", "json").out
        if keep := os.environ.get("CAUSES_KEEP"):
            saved = Path(keep, f"{stage.name}.json")
            saved.parent.mkdir(parents=True, exist_ok=True)
            saved.write_text(answer)
        return judge(stage, running, answer)
    except Skipped as reason:
        return Outcome("skipped", str(reason))
    except (RuntimeError, json.JSONDecodeError) as error:
        return Outcome("FAILED", " ".join(str(error).split()))


@case
def causes(report: Report) -> None:
    """the verdict on incidents from public bug reports, and on healthy programs"""
    if os.geteuid() != 0:
        print("  skipped: the stages need root for their namespaces and users")
        return
    stages = [stage for stage in all_stages()
              if re.search(os.environ.get("CAUSES", ""), stage.name)]
    if not stages:
        raise RuntimeError("CAUSES matches no stage")
    nginx = nginx_program()
    incidents: list[str] = []
    healthy: list[str] = []
    with ThreadPoolExecutor(1) as busy, ThreadPoolExecutor(QUIET_AT_ONCE) as quiet:
        futures = [(busy if stage.header("Load") == ["busy"] else quiet)
                   .submit(attempt, stage, nginx) for stage in stages]
        try:
            for stage, future in zip(stages, futures):
                outcome = future.result()
                print(f"  {outcome.mark:8}{stage.name:44} {outcome.detail}", flush=True)
                if outcome.mark != "skipped":
                    (incidents if stage.is_incident else healthy).append(outcome.mark)
        finally:
            for future in futures:
                future.cancel()
    if incidents:
        report.figure(f"incidents named ({incidents.count('named')} of {len(incidents)})",
                      100 * incidents.count("named") / len(incidents), "%", at_least=90)
    if healthy:
        report.figure(f"false alarms (on {len(healthy)} healthy workloads)",
                      healthy.count("ALARM"), at_most=0)
    if failed := (incidents + healthy).count("FAILED"):
        report.figure("stages that did not start, or on which hotstack failed", failed, at_most=0)
