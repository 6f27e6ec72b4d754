"""Real programs under load. Each is given an empty folder, and yields its first process."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import programs_sources as sources
from harness import BUILD, await_ready, run, started
from programs_processes import started_family
from runtimes import PROGRAMS, runtime_program

WARM_UP_SECONDS = 1


def written(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


def await_start(what: object, has_started: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 30
    while not has_started():
        if time.monotonic() > deadline:
            raise RuntimeError(f"{what} did not start")
        time.sleep(0.05)


@contextmanager
def ready(*command: object) -> Iterator[int]:
    """A program that makes its own load, once it has said that it is ready."""
    with started_family(*command) as process:
        await_ready(process)
        yield process.pid


@contextmanager
def client(*command: object) -> Iterator[None]:
    with started(*command) as process:
        time.sleep(WARM_UP_SECONDS)
        yield
        if process.poll() is not None:
            raise RuntimeError(f"{command[0]} ended early")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def web_server(port: int, *command: object) -> Iterator[int]:
    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with started_family(*command) as server:
        await_start(command[0], listens)
        with client("wrk", "-t", 1, "-c", 8, "-d", "1h", "-H", "Accept-Encoding: gzip",
                    f"http://127.0.0.1:{port}/"):
            yield server.pid


@contextmanager
def mariadb(folder: Path) -> Iterator[int]:
    (folder / "sbtest").mkdir()  # an empty database
    address = folder / "socket"
    with started("/usr/sbin/mariadbd", "--no-defaults", f"--datadir={folder}",
                 f"--socket={address}", "--skip-networking", "--skip-grant-tables",
                 "--user=root", "--log-error=log", "--log-warnings=0",
                 "--innodb-flush-log-at-trx-commit=0") as server:
        await_start("mariadbd", address.exists)
        sysbench = ["sysbench", "oltp_read_write", "--db-driver=mysql", f"--mysql-socket={address}"]
        run(*sysbench, "prepare")
        with client(*sysbench, "--time=0", "run"):
            yield server.pid


def nginx_program() -> Path:
    """Its package is only unpacked: to install it would start a web server."""
    folder = BUILD / "nginx"
    if not (folder / "usr/sbin/nginx").exists():
        folder.mkdir(exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", "nginx"], cwd=folder, check=True)
        run("dpkg-deb", "--extract", max(folder.glob("*.deb")), folder)
    return folder / "usr/sbin/nginx"


@contextmanager
def nginx(folder: Path) -> Iterator[int]:
    port = free_port()
    folder.chmod(0o755)  # the workers run as nobody
    written(folder / "index.html", "".join(f"<p>{n ** 3}</p>" for n in range(200))).chmod(0o644)
    settings = written(folder / "nginx.conf", sources.NGINX.replace("PORT", str(port)))
    with web_server(port, nginx_program(), "-p", folder, "-c", settings, "-e", "stderr") as pid:
        yield pid


@contextmanager
def build(folder: Path) -> Iterator[int]:
    written(folder / "Makefile", sources.MAKEFILE)
    written(folder / "unit.cc", sources.CXX)
    with started_family("make", "-s", "-r", "-j2", "-C", folder) as make:
        time.sleep(WARM_UP_SECONDS)
        yield make.pid


@contextmanager
def java(folder: Path) -> Iterator[int]:
    with ready("java", "-XX:-UsePerfData", Path(__file__).with_name("Compile.java"), "-d", folder,
               *sorted(PROGRAMS.glob("*.java"))) as pid:
        yield pid


@contextmanager
def node(folder: Path) -> Iterator[int]:
    port = free_port()
    with web_server(port, "node", written(folder / "server.js", sources.NODE), port) as pid:
        yield pid


@contextmanager
def python(_: Path) -> Iterator[int]:
    with ready(runtime_program("python-3.13", "python3"), PROGRAMS / "works.py", "rewrite") as pid:
        yield pid


@contextmanager
def julia(_: Path) -> Iterator[int]:
    with ready(runtime_program("julia-1.12", "julia"), "--startup-file=no",
               PROGRAMS / "workload.jl") as pid:
        yield pid


@contextmanager
def go(folder: Path) -> Iterator[int]:
    port = free_port()
    run("go", "build", "-o", folder / "server", written(folder / "server.go", sources.GO))
    with web_server(port, folder / "server", port) as pid:
        yield pid


@contextmanager
def mpi(folder: Path) -> Iterator[int]:
    """mpirun listens on every interface, so it gets a network namespace with only a loopback."""
    run("mpicc", "-O2", "-o", folder / "ring", written(folder / "ring.c", sources.MPI), "-lm")
    with ready("env", f"TMPDIR={folder}", "unshare", "--net",
               "sh", "-c", 'ip link set lo up && exec "$@"', "sh",
               "mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", 2,
               "--mca", "btl", "self,vader", "--mca", "btl_vader_backing_directory", folder,
               folder / "ring") as pid:
        yield pid
