from tfann.cli.main import main

main()
