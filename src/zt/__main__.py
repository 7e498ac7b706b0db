from zt.cli import main

raise SystemExit(main())
