from fewtries.cli import main

raise SystemExit(main())
