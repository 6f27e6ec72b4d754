# shellcheck shell=bash
# What the stages in shell share.
set -eu

# await COMMAND...: until it succeeds.
await() { until "$@" >/dev/null 2>&1; do sleep 0.05; done; }

listens() { [[ -n $(ss -Hltn "sport = :$PORT") ]]; }

has_children() { [[ -n $(<"/proc/$1/task/$1/children") ]]; }

first_child() {
  await has_children "$1"
  cut -d' ' -f1 "/proc/$1/task/$1/children"
}

# hold_connections COUNT: in the background, a client that connects and stays silent.
hold_connections() {
  "$PYTHON" -c '
import signal, socket, sys
held = [socket.create_connection(("127.0.0.1", sys.argv[1])) for _ in range(int(sys.argv[2]))]
signal.pause()' "$PORT" "$1" &
}

# Sets $server.
start_redis() {
  redis-server --bind 127.0.0.1 --port "$PORT" --save '' >redis.log &
  export server=$!
  await redis-cli -p "$PORT" ping
}

# start_nginx MOST_OPEN_FILES: serves this folder. Sets $worker.
start_nginx() {
  cat >nginx.conf <<END
daemon off;
pid nginx.pid;
worker_rlimit_nofile $1;
events {}
http {
  access_log off;
  client_body_temp_path temp;
  fastcgi_temp_path temp;
  proxy_temp_path temp;
  scgi_temp_path temp;
  uwsgi_temp_path temp;
  server { listen 127.0.0.1:$PORT; root .; }
}
END
  seq 500 >index.html
  "$NGINX_PROGRAM" -p "$PWD" -c nginx.conf -e error.log &
  worker=$(first_child $!)
  export worker
}

# With IPC objects and shared memory of its own, so that it leaves none behind when it is killed.
start_postgres() {
  local programs=(/usr/lib/postgresql/*/bin/postgres)
  local as_nobody=(setpriv --reuid nobody --regid nogroup --clear-groups)
  if [[ ! -x ${programs[0]} ]]; then
    echo "skip PostgreSQL is not installed"
    exit
  fi
  PATH=${programs[0]%/*}:$PATH
  export PGHOST=$PWD/db PGUSER=app PGDATABASE=postgres
  install -d -o nobody db
  "${as_nobody[@]}" initdb --no-sync -A trust -U app db >initdb.log
  unshare --ipc "${as_nobody[@]}" postgres -D db -k "$PGHOST" -c listen_addresses= -c fsync=off \
    -c dynamic_shared_memory_type=mmap 2>postgres.log &
  await pg_isready
}

# backend_where CONDITION: the pid of a backend, once pg_stat_activity has such a one.
backend_where() {
  until psql -At -c "select pid from pg_stat_activity where pid <> pg_backend_pid() and $1" |
    grep .; do sleep 0.05; done
}

# Moves the stage to a network of its own, and links that to a second one, where 192.0.2.2 is.
# "${remote[@]}" COMMAND... runs there.
link_to_remote() {
  if [[ -z ${IN_OWN_NETWORK:-} ]]; then IN_OWN_NETWORK=1 exec unshare --net bash "$0"; fi
  unshare --net sh -c 'touch remote.made; exec sleep infinity' &
  await test -e remote.made
  remote=(nsenter --net -t $!)
  ip link add near type veth peer name far netns $!
  ip address add 192.0.2.1/24 dev near
  ip link set near up
  "${remote[@]}" ip address add 192.0.2.2/24 dev far
  "${remote[@]}" ip link set far up
}

# From now on the remote host loses every packet, and sends no error.
lose_remote() {
  ip neighbour replace 192.0.2.2 dev near lladdr 02:00:00:00:00:01 nud permanent
  "${remote[@]}" ip address flush dev far
}

# The remote host serves a large file on port 8080, at about 160 kB/s.
serve_slowly_from_remote() {
  "${remote[@]}" "$PYTHON" -c '
import socket, time
listener = socket.create_server(("192.0.2.2", 8080))
open("remote.listens", "w").close()
client, _ = listener.accept()
client.recv(4096)
client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 900000000\r\n\r\n")
while True:
    client.sendall(bytes(16384))
    time.sleep(0.1)' &
  await test -e remote.listens
}
