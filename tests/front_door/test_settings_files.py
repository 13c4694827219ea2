import msgspec
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.fuzzing import altered, damaged, many, names, value_or_refusal

from samevoice import SamevoiceError
from samevoice.daemon.settings import Settings
from samevoice.offline_train.recipe import PRESETS, Recipe
from samevoice.settings_file import read_settings

DAEMON = """\
model: ~/model
store: sqlite:///voices.db
score_interval: 0.5
keep_audio: no
limits: {streams: 5}
rtp: {listen: "127.0.0.1:9000", ports: [9002, 9100], payload_types: {96: {encoding: ulaw, rate: 8000}}}
http:
  tokens:
    - &first {name: pbx, role: verify, token_file: token}
    - {<<: *first, name: desk}
"""
EXAMPLES = st.sampled_from([(Settings, DAEMON), (Recipe, (PRESETS / "starter.yaml").read_text())])
PIECES = [
    *"[]{}:,&*?-~'\"\n\t\0",
    "*first",
    "<<: ",
    "!!int ",
    "!!bool ",
    "!!timestamp ",
    "!!set ",
    "!!binary ",
    "!!map ",
]
PIECES += ["2026-13-01", ".nan", ".inf", "0x", "~nobody-at-all", '"\\Uffffffff"', '"\\ud800"', "\n---\n", "%YAML 1."]
BOMB = "watchlist: [&a0 [x, x, x]" + "".join(f", &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12)) + "]"
MERGES = "limits: {<<: [&a0 {streams: 1}" + "".join(f", &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}" for n in range(8)) + "]}"


def read(folder, text, schema=Settings, encoding="utf-8"):
    (folder / "settings.yaml").write_bytes(text.encode(encoding))
    return read_settings(schema, folder / "settings.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_settings_saved_on_windows_read_the_same(tmp_path, encoding):
    text = DAEMON + "watchlist: Zoë  # café\n"
    settings = read(tmp_path, text.replace("\n", "\r\n"), encoding=encoding)
    assert settings == read(tmp_path, text) and (settings.watchlist, settings.keep_audio) == ("Zoë", False)
    assert [(token.name, token.token_file) for token in settings.http.tokens][1] == ("desk", tmp_path / "token")
    assert settings.rtp.payload_types[96].rate == 8000


@pytest.mark.parametrize("name", ["007", "+4420", "no", "1.10", "12:30", "2026-13-01", "="])
def test_a_name_stays_text_without_quotes(tmp_path, name):
    settings = read(tmp_path, f"watchlist: {name}\nmodel: {name}\nmicrophone:\n  claim: {name}\n")
    assert (settings.watchlist, settings.microphone.claim, settings.model) == (name, name, tmp_path / name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("keep_audio: false\nworkers: 1\nkeep_audio: true\n", "line 3: this key comes twice"),
        ("workers: 1\nexpire_days: 2026-13-01\n", "line 2: this value cannot be read"),
        ("limits:\n\tstreams: 5\n", "line 2: found character"),
        ("- workers\n", "key: value"),
        ("watchlist: &me [*me]\n", "aliases"),
        pytest.param(BOMB, "aliases", id="a bomb of aliases"),
        pytest.param(MERGES, "aliases", id="a bomb of merges"),
        pytest.param("watchlist: " + "[" * 30 + "]" * 30, "nested more than", id="deep"),
        pytest.param("- " * 100_000, "nested more than", id="deeper than the stack"),
        pytest.param("workers: " + "1:" * 50_000 + "1", "characters", id="a number in base 60"),
        pytest.param("#" * 300_000, "too large", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(SamevoiceError, match=rf"settings\.yaml.*{cause}"):
        read(tmp_path, text)


@given(names, st.floats(0.05, 60), st.integers(1, 10**6), st.booleans(), st.booleans(), st.sampled_from([None, '"']))
def test_settings_that_were_written_read_back_the_same(scratch, name, interval, streams, keep, flow, quotes):
    values = {"watchlist": name, "score_interval": interval, "limits": {"streams": streams}, "keep_audio": keep}
    text = yaml.safe_dump(values, allow_unicode=True, default_flow_style=flow, default_style=quotes)
    assert read(scratch, text) == msgspec.convert(values, Settings)


@many
@given(EXAMPLES, st.data())
def test_a_damaged_file_gives_settings_or_a_refusal(scratch, example, data):
    schema, text = example
    text = data.draw(damaged(text, PIECES) | altered(yaml.safe_load(text)).map(yaml.safe_dump))
    assert isinstance(value_or_refusal("bad_settings", read, scratch, text, schema), schema | None)
