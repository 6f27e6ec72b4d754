"""PHP: how many samples are whole and right, and the length of a stop."""

from harness import Report, case, ready
from runtimes import PROGRAMS, runtime_program
from scripted import application, busy_program

JIT = ["-dopcache.enable_cli=1", "-dopcache.jit_buffer_size=16M", "-dopcache.jit=tracing"]


@case
def php_stacks(report: Report) -> None:
    """PHP makes calls of every kind, and phpcs checks its own source"""
    source = PROGRAMS / "php/busy.php"
    commands: dict[str, list[object]] = {"Debian's": ["php"], "Debian's, JIT": ["php", *JIT]}
    commands |= {version: [runtime_program(f"php-{version}", "php")] for version in ("8.1", "8.5")}
    for name, command in commands.items():
        with ready(*command, source) as process:
            busy_program(report, name, process, source, "php")
    with ready("php", "-dmemory_limit=-1", PROGRAMS / "php/tells.php", "/usr/bin/phpcs", "-q",
               "--standard=PEAR,PSR12,Squiz", "--report=summary", "/usr/share/php") as process:
        application(report, "phpcs", process, "php")
