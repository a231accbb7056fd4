"""The package's logger. Commands send it to stderr; a library user configures it as usual."""

import logging

log = logging.getLogger("lte")
