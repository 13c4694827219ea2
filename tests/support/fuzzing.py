"""Inputs for the parsers' property tests. Plain noise fails a parser's first check, so these stay close to valid.

`make fuzz` runs the same tests unseeded and forty times as long.
"""

from hypothesis import settings
from hypothesis import strategies as st

from samevoice import SamevoiceError

many = settings(max_examples=5 * settings().max_examples)  # a parser's examples are cheap

# What the protocol allows, less the spaces that a table trims from a cell's ends.
names = st.text(
    st.sampled_from("aZ09 /\\'\",;|=@+-(%&#ëжع李😀") | st.characters(exclude_categories=["Cc", "Cs", "Zs", "Zl", "Zp"]),
    min_size=1,
    max_size=12,
).filter(lambda name: name == name.strip())

scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(max_size=8)
json_values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner), max_leaves=4
)


@st.composite
def damaged(draw, valid, pieces=()):
    """Bytes or text with a few stretches overwritten, dropped or added, by noise or by one of `pieces`."""
    noise = st.binary(max_size=4) if isinstance(valid, bytes) else st.text(max_size=4)
    for _ in range(draw(st.integers(1, 3))):
        start, new = draw(st.integers(0, len(valid))), draw(st.sampled_from(pieces) | noise if pieces else noise)
        valid = valid[:start] + new + valid[start + draw(st.sampled_from([len(new), 0, 1, 8, len(valid)])) :]
    return valid


@st.composite
def altered(draw, valid, values=json_values):
    """Nested maps with one entry dropped or given any value."""
    key = draw(st.sampled_from(list(valid)))
    if isinstance(valid[key], dict) and valid[key] and draw(st.integers(0, 3)):
        return valid | {key: draw(altered(valid[key], values))}
    rest = {name: value for name, value in valid.items() if name != key}
    return rest | {key: draw(values)} if draw(st.integers(0, 3)) else rest


def value_or_refusal(code, read, *arguments):
    """None for a refusal, which must have this code. Any other exception fails the test."""
    try:
        return read(*arguments)
    except SamevoiceError as error:
        assert error.code == code, error
        return None
