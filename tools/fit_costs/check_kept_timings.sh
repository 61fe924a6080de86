#!/bin/sh
# Usage: check_kept_timings.sh KIRSCH_FIT
# The kept timings must still replay, and the weights that were fitted to them must still rank them.
set -eu
most_regret_percent=7
for timings in fits/*.timings.jsonl.gz; do
  score=$(gzip -dc "$timings" | "$1" score --target "${timings%.timings.jsonl.gz}.json")
  echo "$timings: $score"
  echo "$score" | awk -v most=$most_regret_percent '{ exit !($1 == "regret" && $2 + 0 < most) }'
done
