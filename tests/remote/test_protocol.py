import io

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from chronicle.model import Conversation, Message
from chronicle.remote import protocol
from chronicle.remote.protocol import ConversationCopy, Sender, TransferBatch


def batch(text):
    conversation = Conversation(source="codex", external_id="one", messages=[Message("user", text)])
    return TransferBatch(Sender("a" * 32, "laptop"), [ConversationCopy("b" * 24, conversation)])


def with_header(packed, version=1):
    return b"chronicle-exchange %d %d\n" % (version, len(packed)) + packed


FRAME = protocol.encode(batch("Hello"))


@given(st.text())
def test_any_text_round_trips_after_a_shells_greeting(text):
    stream = io.BytesIO(b"Welcome!\nno line end" + protocol.encode(batch(text)) + FRAME)
    assert [protocol.decode(protocol.read_frame(stream)) for _ in range(2)] == [batch(text), batch("Hello")]


@given(st.integers(0, len(FRAME) - 1), st.binary(max_size=3))
def test_a_damaged_frame_is_refused_and_never_misread(offset, damage):
    with pytest.raises(protocol.MalformedError):
        protocol.decode(FRAME[:offset])
    try:
        decoded = protocol.decode(FRAME[:offset] + damage + FRAME[offset + 1 :])
    except protocol.MalformedError:
        return
    assert decoded == batch("Hello")


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (with_header(b"", version=2), "upgrade the older Chronicle"),
        (b"chronicle-exchange 1 99999999999\n", "larger than the limit"),
        (FRAME + FRAME, "more than one message"),
        (with_header(zstandard.compress(b'{"type": "batch"}')), "missing required field"),
        (with_header(zstandard.compress(b'{"a":' + b"[" * 100_000)), "None of it was stored"),
        (with_header(zstandard.compress(b'{"type": "wanted", "ids": [], "host": "\xff"}')), "None of it was stored"),
    ],
    ids=["newer", "huge", "two", "incomplete", "deep", "not-utf-8"],
)
def test_a_bad_frame_is_explained(frame, reason):
    with pytest.raises(protocol.MalformedError, match=reason):
        protocol.decode(frame)


@pytest.mark.parametrize("states_its_size", [True, False])
def test_a_small_frame_cannot_unpack_past_the_limit(monkeypatch, states_its_size):
    monkeypatch.setattr(protocol, "MAX_UNPACKED_BYTES", 1000)
    valid = b'{"type": "end"}' + b" " * 2000
    with pytest.raises(protocol.MalformedError):
        protocol.decode(with_header(zstandard.ZstdCompressor(write_content_size=states_its_size).compress(valid)))
