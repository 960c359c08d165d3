"""`python -m greenfly`."""

from greenfly.cli.main import main

main()
