"""The `tandem` command, as the wheel installs it."""

import signal
import sys

from tandem import _native, _saved


def main() -> None:
    # Python's own handler would only set a flag that nothing looks at.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["tandem", *sys.argv[1:]], _saved.convert))


if __name__ == "__main__":
    main()
