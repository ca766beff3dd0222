from hangdog.cli import main

raise SystemExit(main())
