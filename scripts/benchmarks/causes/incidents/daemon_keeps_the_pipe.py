# Report: https://github.com/Tencent/BrowserSkill/issues/55
# A command left a daemon behind that has inherited its output pipes. The command has exited, but
# its caller waits for the pipes' end.
# Names: start_cache
# Names: redis-server
# Names: (?i)pipe
import os
import subprocess


def start_cache() -> bytes:
    script = f"setsid redis-server --bind 127.0.0.1 --port {os.environ['PORT']} --save '' &"
    return subprocess.run(["sh", "-c", script], capture_output=True).stdout


print("ready", flush=True)
start_cache()
