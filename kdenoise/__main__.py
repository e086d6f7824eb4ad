from kdenoise.cli import main

raise SystemExit(main())
