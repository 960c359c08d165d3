"""Student's t, which widens an interval that rests on few values."""

Z = 1.96
"""Its limit for many values."""

_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)


def t_value(freedom: float) -> float:
    """For a two-sided 95% interval."""
    if freedom < len(_T) + 1:
        return _T[max(int(freedom), 1) - 1]
    return Z + 2.373 / freedom + 2.82 / freedom**2
