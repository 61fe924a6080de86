"""The `kirsch` command."""

import os
import signal
import sys

from . import _core


def main() -> int:
    # Python ignores SIGPIPE, but `kirsch emit ... | head` should end as any other program does.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.run_command_line([os.fsencode(word) for word in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
