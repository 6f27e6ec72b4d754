#!/usr/bin/env bash
# sqlite3 takes and releases its file's locks for each of many small transactions.
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

sqlite3 events.db 'create table events (body)'
while echo 'insert into events values (hex(randomblob(200)));'; do sleep 0.02; done |
  sqlite3 -cmd 'pragma synchronous = off' events.db &
echo "ready $!"
wait
