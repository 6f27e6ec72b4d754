# shellcheck shell=bash
# What the cases are written with. Each check looks at the latest `run`, and ends the case if it
# does not hold.

fail() {
  echo "    expected $*"
  exit 1
}

# run STATUS COMMAND...: `output` gets all that it printed.
run() {
  local wanted=$1 status=0
  shift
  output=$(timeout 120 "$@" 2>&1 </dev/null) || status=$?
  printf '  $ %s\n%s\n' "$*" "$output"
  [[ $status -eq $wanted ]] || fail "the status $wanted, not $status"
}

says() { grep -qE -- "$1" <<<"$output" || fail "a line with: $1"; }
omits() { ! grep -qE -- "$1" <<<"$output" || fail "no line with: $1"; }
has_stacks() { says 'main;doze' && says 'toil'; }

# refused CAUSE COMMAND...: it fails, in three lines of which the first has the cause.
refused() {
  local cause=$1
  shift
  run 1 "$@"
  [[ $(wc -l <<<"$output") -le 3 ]] || fail "at most three lines"
  says "is refused: .*$cause"
}

# follow START: runs the command that was advised, as it stands. It must begin with START.
follow() {
  local command
  # shellcheck disable=SC2016
  command=$(sed -nE 's/^ *fix: //p; s/.*run `([^`]*)`.*/\1/p' <<<"$output" | head -1)
  [[ $command == "$1"* ]] || fail "the advice to begin with: $1"
  run 0 "${as_user[@]}" sh -c "$command"
}

# An ordinary user, who may use Docker and sudo.
as_user=(setpriv --reuid 1000 --regid 1000 --groups docker)

eventually() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || fail "in time: $*"
    sleep 0.2
  done
}

has_said_ready() { docker logs web 2>&1 | grep -q ready; }

# start OPTION...: starts the container `web`, whose program holds $held KiB. `id` gets its id.
start() {
  id=$(docker run --detach --name web --network none "$@" image /lodger "${held:-1}")
  id=${id:0:12}
  eventually has_said_ready
}

unharmed() {
  run 0 docker logs web
  [[ $output == ready ]] || fail "that its sleep went on"
  run 0 docker inspect --format '{{.State.Running}} {{.State.OOMKilled}}' web
  says '^true false$'
}

# start_on_host: starts the program as the ordinary user. `pid` gets its id.
start_on_host() {
  "${as_user[@]}" /image/lodger >/tmp/said &
  pid=$!
  trap 'kill "$pid"' EXIT
  eventually grep -q ready /tmp/said
}

# run_cases NAME...: each starts from Debian's settings, and shows its commands if it fails.
run_cases() {
  local name began failed=0
  for name in "$@"; do
    began=$SECONDS
    sysctl -q kernel.yama.ptrace_scope=0 kernel.perf_event_paranoid=3
    rm -f /tmp/said
    if ("$name") >/tmp/log 2>&1; then
      echo "ok $name ($((SECONDS - began)) s)"
    else
      echo "FAILED $name"
      cat /tmp/log
      failed=$((failed + 1))
    fi
    docker rm --force web >/dev/null 2>&1
  done
  echo "$(($# - failed)) passed, $failed failed"
  ((failed == 0))
}
