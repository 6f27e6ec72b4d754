#!/usr/bin/env bash
# make waits for one short-lived compiler after another.
# Load: busy
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

printf '#include <regex.h>\n#include <stdio.h>\nint main(void) { return puts("x"); }\n' >unit.c
printf 'all: %s\n%%.o: unit.c\n\t@gcc -O2 -c $< -o $@\n' "$(seq -s ' ' -f '%g.o' 5000)" >Makefile
echo ready
exec make -r
