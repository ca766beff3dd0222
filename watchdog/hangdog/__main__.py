from hangdog.cli import script

raise SystemExit(script())
