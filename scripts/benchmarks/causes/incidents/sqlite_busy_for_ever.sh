#!/usr/bin/env bash
# Report: https://github.com/mksglu/context-mode/issues/985
# Another process sits in a write transaction. SQLite's busy handler tries the file's lock, sleeps
# and tries again, for as long as its generous timeout allows.
# Names: content\.db
# Names: $OTHER|python|EAGAIN
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

sqlite3 content.db 'create table chunks (body)'
"$PYTHON" -c '
import signal, sqlite3
connection = sqlite3.connect("content.db")
connection.execute("begin immediate")
open("locked", "w").close()
signal.pause()' &
await test -e locked
echo "ready $$ $!"
exec sqlite3 -cmd '.timeout 600000' content.db "insert into chunks values ('text')"
