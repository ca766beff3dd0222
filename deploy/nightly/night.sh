#!/bin/sh
# One night on one machine: run, compare with the pinned baseline, and write the page.
#
#   night.sh FOLDER [the options of `repro.nightly run`]
#
# The first run that succeeds becomes FOLDER/baseline; delete that to pin the next one.
# The exit code is that of `compare`, or of `run` where that is not 0.
set -u
folder=${1:?usage: night.sh FOLDER [the options of run]}
shift
nightly() { "${PYTHON:-python3}" -m repro.nightly "$@"; }
manifest() { cat "$folder/runs/nightly.json" 2>/dev/null; }

rm -f "$folder/junit.xml" "$folder/report.html"
before=$(manifest)
nightly run --out "$folder/runs" "$@"
ran=$?
# A run that could not even start has left last night's in place, which must not be judged again.
[ "$ran" -gt 1 ] && [ "$(manifest)" = "$before" ] && exit "$ran"
if [ ! -e "$folder/baseline" ]; then
    [ "$ran" -eq 0 ] || exit "$ran"
    rm -rf "$folder/baseline.partial"
    cp -R "$folder/runs" "$folder/baseline.partial" || exit 2
    rm -rf "$folder/baseline.partial/earlier"
    mv "$folder/baseline.partial" "$folder/baseline" || exit 2
fi
nightly compare "$folder/baseline" "$folder/runs" --junit "$folder/junit.xml"
compared=$?
nightly report "$folder" --html "$folder/report.html"
[ "$compared" -ne 0 ] && exit "$compared"
exit "$ran"
