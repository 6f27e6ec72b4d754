# Report: https://github.com/pingdotgg/t3code/issues/11001
# A probe for the user's PATH starts an interactive shell outside the terminal's foreground group.
# Job control stops the shell, and its parent waits for it to exit.
# Names: \bbash\b|$OTHER
# Names: (?i)stopped|suspended|SIGTT|SIGSTOP
import fcntl
import os
import subprocess
import termios


def probe_login_path(terminal: int) -> int:
    shell = subprocess.Popen(["bash", "--norc", "-ic", "printenv PATH"], stdin=terminal,
                             stderr=terminal, preexec_fn=os.setpgrp)
    print("ready", os.getpid(), shell.pid, flush=True)
    return shell.wait()


os.setsid()
_, slave = os.openpty()
fcntl.ioctl(slave, termios.TIOCSCTTY, 0)
probe_login_path(slave)
