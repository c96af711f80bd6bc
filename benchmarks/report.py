"""Turns results into Markdown. `results` maps (function, contender) to what measure.py printed."""

NOISY_CORES = 0.1
ABSENT = "-"


def number(value):
    if value is None:
        return ABSENT
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def look_up(figure, results):
    value = results.get((figure.function, figure.contender), {})
    for key in figure.key.split("."):
        value = (value or {}).get(key)
    return value


def best_baseline(target, results):
    """The (value, name) that is hardest to beat; None unless every baseline was measured."""
    candidates = [
        (look_up(figure, results), baseline_name(figure, target)) for figure in target.baselines
    ]
    if not candidates or any(value is None for value, _ in candidates):
        return None
    return max(candidates) if target.relation == ">=" else min(candidates)


def baseline_name(figure, target):
    if figure.contender == target.ours.contender:
        return f"jobctl, {figure.function}"
    return figure.contender


def caveats(target, results):
    for function, contender, _ in target.ours, *target.baselines:
        result = results.get((function, contender), {})
        if problem := result.get("error") or result.get("incomplete"):
            yield f"{contender}: {problem}"
        if result.get("other_cores", 0) > NOISY_CORES:
            yield f"{contender}: noisy"


def target_row(target, results):
    ours, baseline = look_up(target.ours, results), best_baseline(target, results)
    ratio = ours / baseline[0] if ours is not None and baseline else None
    judged = ratio if target.baselines else ours
    if judged is None:
        verdict = "not measured"
    else:
        complete = "incomplete" not in results[target.ours.function, target.ours.contender]
        verdict = "met" if complete and target.is_met_by(judged) else "**missed**"
    notes = "; ".join(dict.fromkeys(caveats(target, results)))
    return [
        f"`{target.workload}`: {target.label}",
        number(ours),
        f"{number(baseline[0])} ({baseline[1]})" if baseline else ABSENT,
        ABSENT if ratio is None else f"{number(ratio)}x",
        f"{target.relation} {target.bound:g}{'x' if target.baselines else ''}",
        f"{verdict} ({notes})" if notes else verdict,
    ]


def targets_table(targets, results):
    header = ["Workload", "jobctl", "Peer", "Ratio", "Target", "Result"]
    return table(header, [target_row(target, results) for target in targets])


def limits_table(result):
    rows = [
        [f"`{key.removesuffix('_per_s')}`", number(value)]
        for key, value in result.items()
        if key.endswith("_per_s")
    ]
    return table(["Bare loop (x processes)", "Per second"], rows)
