"""`python -m pnml` is the same as `pnml`."""

from pnml._cli import main

if __name__ == "__main__":
    main()
