from flinkenv.cli.main import main

main()
