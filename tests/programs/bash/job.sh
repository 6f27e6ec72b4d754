#!/usr/bin/env bash
# Waits or spins in the way that $1 names. $2 is a FIFO that nobody writes to.
fifo=$2

fetch() {
  echo ready
  cat "$fifo" # in fetch
  echo never
}

nested() {
  local count
  exec 3>&1
  count=$(relay) # in nested
  echo "$count"
}

relay() {
  (gather && echo never) # in relay
  echo never
}

gather() {
  fetch >&3 | while read -r line; do echo "$line"; done # in gather
}

sourced() {
  # shellcheck source=tests/programs/bash/library.sh
  source "$(dirname "$0")/library.sh" # in sourced
}

step() {
  : $((count += 1)) # in step
}

spin() {
  echo ready
  while true; do step; done # in spin
}

"$1" # in main
