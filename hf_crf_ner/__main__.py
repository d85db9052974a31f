from hf_crf_ner.cli.main import main

raise SystemExit(main())
