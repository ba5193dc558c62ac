"""How the user's pairs combine with an automatic result or a start."""

from GPWarpLib.registration.automatic import AutomaticResult
from GPWarpLib.registration.fitting import FitInput


def solve(session, source, grids):
    """The transform that the pairs correct, or None; and the mapping, or None.

    `source` is an `AutomaticResult`, whose images now have these `grids`; or a transform; or None.
    """
    given, base = session.input, source
    if isinstance(source, AutomaticResult):
        if given.digest == source.digest and not source.moves(grids):
            return None, source.result
        if given.options["model"] != "deformable":
            every = given.with_matches(source.matches_on(grids))
            return None, every.fit_or_recall(None, session.parameters)
        base = source.base_on(grids)
    mapping = given.fit_or_recall(base, session.parameters) if session.fitted else base
    return base, mapping


def draft(session, now):
    """The mapping, quickly, while one of the points in the `FitInput` is being dragged."""
    mapping, found = session.mapping, session.automatic.get()
    base = session.base
    if not base and found and now.options["model"] == "deformable":
        base = found.base
    if not base:
        now = now.with_matches(mapping.pairs[mapping.automatic])
        return mapping.moved(now.fixed, now.moving)
    # A correction's width follows its size, so it is fitted anew, but with its verdicts held.
    before = session.input
    dragged = ((now.fixed != before.fixed) | (now.moving != before.moving)).any(axis=1)
    kept = dragged | mapping.inliers[: len(dragged)]
    options = now.options | {"outliers": "none", "trusted": None}
    return FitInput(now.fixed[kept], now.moving[kept], None, options).fit(base)
