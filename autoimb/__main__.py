from autoimb.cli import main

main()
