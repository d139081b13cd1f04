"""What the policies that read a set of tokens ask of their observations."""

from gymnasium import Space

from gym_protoobjects import ObjectForm

NOT_FINITE = "the observation holds NaN or infinity"


def token_form(space: Space) -> ObjectForm:
    """Return the form of a space whose observations hold tokens and nothing else."""
    form = ObjectForm.of(space)
    if form.others:
        raise ValueError(
            f"this policy reads the objects alone, and would ignore {', '.join(form.others)}; "
            "leave keep_others off, or write a policy that uses those entries"
        )
    return form
