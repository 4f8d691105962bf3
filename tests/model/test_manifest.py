import pytest

from rankshard import FailedPrecondition
from rankshard.model.manifest import FORMAT, Manifest, decode_manifest, encode, encode_manifest
from rankshard.model.season import Rules, Watermark

MANIFEST = Manifest(1, Rules(), (Watermark(),), (), (), (0,))


def test_a_manifest_of_this_format_or_the_first_is_read():
    assert (
        decode_manifest(encode_manifest(MANIFEST)) == decode_manifest(encode(MANIFEST)) == MANIFEST
    )


def test_a_manifest_of_a_later_format_is_refused_rather_than_read_in_part():
    with pytest.raises(FailedPrecondition, match="upgrade this server"):
        decode_manifest(bytes([FORMAT + 1]) + encode(MANIFEST))
