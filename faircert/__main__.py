from faircert.cli import main

main()
