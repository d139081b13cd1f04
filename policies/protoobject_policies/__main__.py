"""`python -m protoobject_policies` is the `protoobjects` command."""

from protoobject_policies.cli import main

main()
