import pysubs2
import pytest
from hypothesis import given, strategies

from crosshead.documents.sharing import shared

from .fakes import made_of, same

SRT = """7
00:00:01,000 --> 00:00:02,000 X1:10 X2:20
{\\an8}<i>The shop will
stay closed</i>

8
00:00:02,100 --> 00:00:03,000
until <b>further notice</b>.

9
00:00:04,000 --> 00:00:05,000
- Is it doubtful
- ANNA: No

10
00:01:00,000 --> 00:01:02,000
♪ much later ♪
"""
VTT = """WEBVTT - a title
Language: en

STYLE
::cue { color: red }

NOTE from 00:01.000 to 00:02.000

first cue
00:01.000 --> 00:02.000 align:start line:0
<v Anna Lee>Salt &amp; pepper are

NOTE a remark

00:02.000 --> 00:03.000
<v Anna Lee>on the table
<v Bob>and <00:02.500>sugar</v>
"""


def test_subrip_keeps_all_but_its_words(translated):
    kept = {"{\\AN8}": "{\\an8}", "I>": "i>", "B>": "b>"}
    expected = SRT.upper()
    for shouted, original in kept.items():
        expected = expected.replace(shouted, original)
    assert translated("a.srt", SRT.replace("\n", "\r\n")) == expected.replace("\n", "\r\n")
    assert translated.seen == [
        "The shop will stay closed until <1>further notice</1>.",
        "Is it doubtful",
        "No",
        "much later",
    ]
    assert translated.result.needs_review == ["line 12"]


def test_webvtt_keeps_ids_settings_blocks_and_voices(translated):
    expected = VTT.replace("Salt &amp; pepper are", "SALT &amp; PEPPER ARE")
    for words in ("on the table", "and ", "sugar"):
        expected = expected.replace(words, words.upper())
    assert translated("a.vtt", VTT) == expected
    assert translated.seen == ["Salt & pepper are on the table", "and <1/>sugar"]


@pytest.mark.parametrize(
    "translation", ["Zu", "a\n\nb --> <c & d", "商店将继续关闭，直至另行通知。"]
)
@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_any_translation_leaves_every_cue_with_text(translated, format, translation):
    subtitles = pysubs2.SSAFile()
    for at, text in enumerate([r"The shop will\Nstay closed", "until further", "notice."]):
        subtitles.append(pysubs2.SSAEvent(start=1000 * at, end=1000 * at + 900, text=text))
    written = translated(f"a.{format}", subtitles.to_string(format), lambda _: translation)
    assert written.count("-->") == written.strip().count("\n\n") + (format == "srt") == 3
    assert all(cue.plaintext.strip() for cue in pysubs2.SSAFile.from_string(written))
    assert format == "srt" or "<" not in written


LINES = made_of("one", "Two", " three", " four five", ".", ",", " <i>six</i>", "- ", "é", most=5)


@given(
    strategies.lists(strategies.lists(LINES, min_size=1, max_size=2), min_size=1, max_size=5),
    strategies.sampled_from(["srt", "vtt"]),
)
def test_round_trip(translated, cues, format):
    subtitles = pysubs2.SSAFile()
    for at, lines in enumerate(cues):
        subtitles.append(pysubs2.SSAEvent(1000 * at, 1000 * at + 900, text=r"\N".join(lines)))
    source = subtitles.to_string(format)
    assert translated(f"a.{format}", source, same) == source
    before, after = map(pysubs2.SSAFile.from_string, (source, translated(f"a.{format}", source)))
    assert [(cue.start, cue.end) for cue in after] == [(cue.start, cue.end) for cue in before]
    words = [" ".join(cue.plaintext for cue in one).split() for one in (before, after)]
    assert [word.upper() for word in words[0]] == words[1]


@given(
    made_of("a ", "long, ", "{two words} ", "<1>in tags</1> ", "日本語", most=20),
    strategies.lists(strategies.integers(1, 40), min_size=1, max_size=5),
)
def test_sharing_loses_nothing_and_cuts_no_placeholder(text, lengths):
    parts = shared(text.strip(), lengths)
    assert len(parts) == len(lengths)
    assert "".join(parts).replace(" ", "") == text.replace(" ", "")
    for whole in ("{two words}", "<1>in tags</1>"):
        assert sum(part.count(whole) for part in parts) == text.count(whole)
