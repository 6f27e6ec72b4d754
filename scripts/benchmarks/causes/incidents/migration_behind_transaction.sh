#!/usr/bin/env bash
# Report: https://github.com/apache/superset/issues/6606
# A migration's ALTER TABLE waits for a table that another connection has read in a transaction that
# it left open. hotstack looks at the migration's psql.
# Names: $OTHER
# Names: ALTER TABLE|idle in transaction
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

start_postgres
psql -qc 'create table menus (name varchar(100))'
{
  echo 'begin; select count(*) from menus;'
  sleep infinity
} | psql -q >reader.log &
backend_where "state = 'idle in transaction' and query like 'select%'" >reader.pid
psql -c 'alter table menus alter column name type varchar(255)' &
echo "ready $! $(backend_where "wait_event_type = 'Lock'")"
wait
