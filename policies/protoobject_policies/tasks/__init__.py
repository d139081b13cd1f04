"""The one description of a task: how to read it off an environment, prove it, and build it."""
