from rlxray.cli.main import main

main()
