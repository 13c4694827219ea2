import csv
import io
import os

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from support.fuzzing import damaged, many, names, value_or_refusal

from samevoice import SamevoiceError
from samevoice.offline_train.corpus import read_corpus
from samevoice.offline_train.tables import read_table, write_table
from samevoice.offline_train.trial_lists import read_trials

SAVED_AS = {
    "plain": "speaker\tpath\tstart\nZoë B\ta/1.wav\t1.5\n".encode(),
    "excel": '\ufeffsep=;\r\nMy calls;;\r\n;;\r\nSpeaker;PATH;Start\r\n;;\r\n"Zoë B";a\\1.wav;1,5\r\n'.encode(),
    "windows": "path, speaker, start\r\na/1.wav, Zoë B, 1.5\r\n".encode("cp1252"),
    "unicode text": "speaker\tpath\tstart\t\r\nZoë B \ta/1.wav\t1.5\t\r\n".encode("utf-16"),
    "spaces": 'speaker  path  start\n"Zoë B"  a/1.wav  1.5'.encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_list_reads_the_same_however_it_was_saved(form, tmp_path):
    (tmp_path / "list.txt").write_bytes(SAVED_AS[form])
    [clip] = read_corpus(tmp_path / "list.txt")
    assert (clip.speaker, clip.excerpt.path, clip.excerpt.start) == ("Zoë B", tmp_path / "a/1.wav", 1.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,file\na,b\n", "header"),
        ("speaker,path\n,b\n", "line 2: the speaker is empty"),
        ("speaker,path\n\nDoe, Jo,b\n", "line 3: it has 3 cells"),
        ("speaker,path,channel\na,b,radio\n", "radio"),
        ("speaker;path;start\na;b;1,234\n", "thousands or decimals"),
        ("speaker,path,start,end\na,b,5,2\n", "after"),
        ('speaker,path,note\na,b,"oops\nc,d,e\n', 'line 2: .* starts with "'),
        ('speaker\tpath\n"Bud" Smith\tb\n', 'line 2: .* starts with "'),
        ("speaker,path,end\na,b,1.5\nTotal,,1.5\n", "line 3: the path is empty"),
        ("speaker,path\na,b\0\n", "not plain text"),
        pytest.param("speaker,path,end\na,b," + "9" * 100_000 + "x", "not a number", id="a long near-number"),
        pytest.param("speaker,path,end\na,b," + "9" * 400, "not a number", id="beyond a float"),
        pytest.param("speaker,path\na," + "b" * 200_000, "line 2: field larger", id="a huge cell"),
        pytest.param("speaker,path," + ",".join(map(str, [*range(20_000), 7])), "7 twice", id="a wide header"),
    ],
)
def test_a_bad_list_names_the_cause(text, cause, tmp_path):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(SamevoiceError, match=cause):
        read_corpus(tmp_path / "list.csv")


def test_folders_give_speakers_and_sessions(tmp_path):
    for name in ["jo/1.WAV", "jo/monday/a.flac", "jo/._1.wav", "jo/notes.txt", "clean-100/19/198/19-198-0000.flac"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = [(clip.speaker, clip.session) for clip in read_corpus(tmp_path)]
    assert found == [("19", "198"), ("jo", "1.WAV"), ("jo", "monday")]


def test_a_formula_is_written_as_text(tmp_path):
    write_table(tmp_path / "out.csv", ["speaker", "llr"], [["=cmd()", -1.5], ["+4420", None]])
    assert (tmp_path / "out.csv").read_text() == "speaker,llr\n'=cmd(),-1.5\n+4420,\n"


def test_a_list_that_is_too_large_or_missing_is_refused_unread(tmp_path):
    with pytest.raises(SamevoiceError, match="No such file"):
        read_corpus(tmp_path / "list.csv")
    (tmp_path / "list.csv").touch()
    os.truncate(tmp_path / "list.csv", 2**30 + 1)
    with pytest.raises(SamevoiceError, match="too large"):
        read_corpus(tmp_path / "list.csv")


def test_a_path_that_no_file_could_have_costs_only_its_row(tmp_path):
    (tmp_path / "list.csv").write_text(f"speaker,path\na,{'b' * 300}\\c\n")
    [clip] = read_corpus(tmp_path / "list.csv")
    with pytest.raises(SamevoiceError, match="too long"):
        clip.read()


def test_a_file_name_that_is_not_unicode_can_be_reported(tmp_path):
    write_table(tmp_path / "out.tsv", ["path"], [[os.fsdecode(b"Zo\xeb.wav")]])
    assert (tmp_path / "out.tsv").read_text() == "path\nZo\\udceb.wav\n"


def pairs_in(path):
    return [(row["speaker"], row["path"]) for row in read_table(path, ["speaker", "path"])]


@many
@given(st.lists(st.tuples(names, names), max_size=5), st.sampled_from(["out.csv", "out.tsv"]))
@example([("=1+1", "'=1+1"), ("'quoted'", "-(a)")], "out.csv")
@example([("A", "AåA")], "out.tsv")  # its UTF-8 is plausible Windows-1252
def test_a_table_that_was_written_reads_back_the_same(scratch, rows, name):
    write_table(scratch / name, ["speaker", "path"], rows)
    assert pairs_in(scratch / name) == rows


western_names = st.text("aeinrstAZ éèëüößñçøåÉØ'-", min_size=1, max_size=12).map(str.strip).filter(bool)


@many
@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from("\t,;| "),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.data(),
)
def test_names_survive_any_way_of_saving_a_table(scratch, encoding, separator, line_end, quoting, data):
    cells = western_names if encoding == "cp1252" else western_names | names.filter(lambda name: name[0] != "'")
    rows = data.draw(st.lists(st.tuples(cells, cells), min_size=1, max_size=4))
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting).writerows(
        [("Speaker", "Path"), *rows]
    )
    saved = text.getvalue().encode(encoding)
    assume(
        encoding != "cp1252" or saved.isascii() or "\ufffd" in saved.decode(errors="replace")
    )  # else it is UTF-8 too
    (scratch / "list.csv").write_bytes(saved)
    assert pairs_in(scratch / "list.csv") == rows


PIECES = [b'"', b",", b"\n", b"\r", b" ", b"\\", b"|", b"-1", b"1e99", b"\0", b"\xff\xfe", b"x" * 300]
LISTS = [
    b"speaker,path,side,start,end,channel,gender,label\njo,a.wav,1,0.5,2,tel,f,target\nal,b.wav,B,,,mic,m,0\n",
    b"1 jo/a.wav jo/b.wav\n0 jo/a.wav al/c.wav\n",
    b"jo u1 target\nal u1 nontarget\n",
]
KALDI = {
    "wav.scp": b"r1 a b.wav\nr2 /b.wav\n",
    "segments": b"u1 r1 0 1.5\nu2 r2 1.5 -1\n",
    "utt2spk": b"u1 jo\nu2 al\n",
    "spk2gender": b"jo f\nal m\n",
}


def check_usable(clips):
    for clip in clips:
        excerpt = clip.excerpt
        assert clip.speaker and excerpt.path.is_absolute() and 0 <= excerpt.start < (excerpt.end or float("inf"))
        assert value_or_refusal("bad_audio", clip.read) is None  # no such file was made


@many
@given(st.sampled_from(LISTS).flatmap(lambda text: damaged(text, PIECES)), st.sampled_from([None, []]))
def test_a_damaged_list_gives_clips_or_a_refusal(scratch, text, enrolments):
    (scratch / "list").write_bytes(text)
    check_usable(value_or_refusal("bad_list", read_corpus, scratch / "list") or [])
    if trials := value_or_refusal("bad_list", read_trials, scratch / "list", enrolments, None):
        assert len(trials.tests) == len(trials.labels)
        check_usable(trials.enrolments + trials.tests)


@many
@given(st.sampled_from(sorted(KALDI)), st.data())
def test_a_damaged_kaldi_folder_gives_clips_or_a_refusal(scratch, victim, data):
    for name, text in KALDI.items():
        (scratch / name).write_bytes(data.draw(damaged(text, PIECES)) if name == victim else text)
    check_usable(value_or_refusal("bad_list", read_corpus, scratch) or [])


words = names.filter(lambda name: not {" ", "|", "\\"} & set(name))


@given(
    st.dictionaries(words, st.tuples(words, words, st.integers(0, 9999)), min_size=1, max_size=4),
    st.sampled_from([("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]),
)
def test_a_kaldi_folder_gives_what_was_put_in_it(scratch, utterances, saved_as):
    files = {
        "wav.scp": {f"{recording} /my audio/{recording}.wav" for _, recording, _ in utterances.values()},
        "segments": [f"{name} {recording} {start / 100} 100" for name, (_, recording, start) in utterances.items()],
        "utt2spk": [f"{name}\t{speaker}" for name, (speaker, _, _) in utterances.items()],
        "spk2gender": [],
    }
    for name, lines in files.items():
        (scratch / name).write_text("\n".join(lines), saved_as[0], newline=saved_as[1])
    found = {clip.name: (clip.speaker, clip.session, round(100 * clip.excerpt.start)) for clip in read_corpus(scratch)}
    assert found == utterances
