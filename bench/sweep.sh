#!/usr/bin/env bash
# Verifies every line of sweep.txt. Arguments go to `gemcut run`, and override
# the defaults below:
#
#   bench/sweep.sh                    the five AMD families
#   bench/sweep.sh --target sm_90     an H100
#   bench/sweep.sh --shard 1/50       a slice
#
# GEMCUT names the tool. The exit status is that of the first line that failed.
set -u
here=$(dirname "$0")
gemcut=${GEMCUT:-$here/../build/bin/gemcut}

status=0
while read -r -a problems <&3; do
  [[ ${problems[0]:-#} == '#' ]] && continue
  echo "== ${problems[*]}" >&2
  "$gemcut" run "${problems[@]}" --whole-limit 2 \
    --target gfx90a,gfx942,gfx950,gfx1100,gfx1201 "$@"
  status=$((status ? status : $?))
done 3<"$here/sweep.txt"
exit "$status"
