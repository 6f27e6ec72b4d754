"""Perl: how many samples are whole and right, and the length of a stop."""

from harness import Report, case, ready
from runtimes import PROGRAMS, runtime_program
from scripted import application, busy_program


@case
def perl_stacks(report: Report) -> None:
    """Perl makes calls of every kind, and Pod::Man formats manuals"""
    source = PROGRAMS / "perl/busy.pl"
    perls: dict[str, object] = {"Debian's": "perl"}
    perls |= {version: runtime_program(f"perl-{version}", "perl") for version in ("5.32", "5.44")}
    for name, perl in perls.items():
        with ready(perl, source) as process:
            busy_program(report, name, process, source, "perl")
    with ready("perl", PROGRAMS / "perl/tells.pl") as process:
        application(report, "Pod::Man", process, "perl")
