"""Every field that takes a token, given tokens of the right form with any content, and noise."""

import base64
from contextlib import suppress

import grpc
import pytest
from hypothesis import strategies as st
from msgspec import msgpack

from rankshard_gateway import tokens
from rankshard_gateway.api import METHODS
from rankshard_gateway.http.routes import HTTP_STATUS

FIELDS = {
    ("GetTop", "after"): tokens.WriteToken,
    ("GetTop", "page_token"): tokens.PageToken,
    ("Export", "resume_token"): tokens.ExportToken,
    ("GetHistory", "page_token"): tokens.HistoryToken,
    ("ListSeasons", "page_token"): tokens.NameToken,
    ("WatchRevisions", "resume_token"): tokens.WatchToken,
    ("DiffRevisions", "page_token"): tokens.DiffToken,
}
EDGES = [0, 0, 0, 1, 1, 2, 3, 1_000, 1_001, 2**16, 2**31, 2**32, 2**63 - 1]
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.integers(0, 9), inner),
    max_leaves=6,
)


def as_text(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def forged(kind, real):
    """`real` has true values for some fields, without which the rest are never looked at."""
    number = st.sampled_from(EDGES)
    by_name = {
        **dict.fromkeys(["positions", "eras"], st.dictionaries(st.integers(0, 1), number)),
        "key": st.binary(max_size=30),
        "is_backward": st.booleans(),
        "after": st.text() if kind is tokens.NameToken else st.binary(),
        "view": st.integers(0, 2),
        "group": st.sampled_from(["", "", "", "region", "region:eu", "league:", ":"]),
        **{name: st.sampled_from(values) for name, values in real.items()},
    }
    fields = [by_name.get(name, number) for name in kind.__struct_fields__]
    fitting = st.tuples(st.just(kind.__struct_config__.tag), *fields).map(list)
    misfitting = st.builds(
        lambda values, at, value: [*values[:at], value, *values[at + 1 :]],
        fitting,
        st.integers(0, len(fields) + 1),
        ANYTHING,
    )
    packed = st.one_of(fitting, fitting.map(list), misfitting).map(msgpack.encode)
    # An array that claims billions of items, and arrays nested past any stack.
    bombs = st.sampled_from(
        [b"\xdd\xff\xff\xff\xff", b"\x97\x01\x01\x80\0\x80\0" + b"\x91" * 9_000]
    )
    return packed.map(as_text) | st.one_of(bombs.map(as_text), st.binary().map(as_text), st.text())


@pytest.mark.parametrize(("name", "field"), FIELDS)
def test_no_token_makes_a_call_fail_inside(cluster, fuzz, name, field):
    method = METHODS[name]
    request_type = method.input_type._concrete_class
    metadata = [("authorization", f"Bearer {cluster.variables['RANKSHARD_KEY']}")]
    codes = set()

    def send(season, token):
        fields = {"season_id": season, "player_id": "a", field: token}
        known = {
            key: each for key, each in fields.items() if key in method.input_type.fields_by_name
        }
        # These two rightly wait: for a write to be published, and for the next revision.
        may_wait = field == "after" or name == "WatchRevisions"
        call = channel.unary_stream(f"/{method.containing_service.full_name}/{name}")(
            request_type(**known).SerializeToString(), 0.05 if may_wait else 60, metadata
        )
        with suppress(grpc.RpcError):
            list(call)
        codes.add(code := call.code().name)
        assert code == "OK" or code in HTTP_STATUS, call.details()
        assert may_wait or code != "DEADLINE_EXCEEDED"

    with (
        cluster.client() as client,
        grpc.insecure_channel(cluster.variables["RANKSHARD_ADDRESS"]) as channel,
    ):
        for season in (cluster.open, cluster.final):
            page = tokens.decode(tokens.PageToken, client.top(season, 1).next_page_token, "")
            real = {"season_uid": [page.season_uid], "version": [page.version, 0, 1, 2**63 - 1]}
            texts = forged(FIELDS[name, field], real | {"rewrites": [0]})
            fuzz(send, st.just(season), texts, examples=60)
    assert "INVALID_ARGUMENT" in codes
    assert len(codes) > 1
