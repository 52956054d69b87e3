"""The process in which the server has a job done."""

import sys

from .places import serve

serve(sys.argv[1])
