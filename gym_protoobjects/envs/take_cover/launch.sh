#!/bin/sh
# ViZDoom runs this in place of its engine, since it can name one executable and no interpreter.
# The keeper has to outlive a signal sent to its owner's whole group, from its first instant.
trap '' HUP INT QUIT TERM
exec "$TAKE_COVER_PYTHON" -I -S "${0%/*}/keeper.py" "$TAKE_COVER_ENGINE" "$@"
