# Report: https://github.com/Ultimaker/Uranium/pull/371
# A crash left a lock file behind. The next start tries to create it, sleeps and tries again.
# Names: lock_settings
# Names: settings\.lock
# Names: EEXIST|(?i:exists)
import os
import time
from pathlib import Path


def lock_settings(path: str) -> int:
    while True:
        try:
            return os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY)
        except FileExistsError:
            time.sleep(0.1)


Path("settings.lock").touch()
print("ready", flush=True)
lock_settings(os.path.abspath("settings.lock"))
