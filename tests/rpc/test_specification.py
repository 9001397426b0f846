"""The cases that the JSON-RPC 2.0 specification gives as examples, with Cairn's own methods."""

import pytest


def request(method, request_id=None, **members):
    identity = {} if request_id is None else {"id": request_id}
    return {"jsonrpc": "2.0", "method": method, **identity, **members}


def code_and_id(reply):
    return reply.get("error", {}).get("code"), reply["id"]


def test_params_by_name_or_as_one_object_in_an_array(daemon):
    wire = daemon.wire()
    for number, params in enumerate([{"topics": None}, [{"topics": None}], [], {}]):
        reply = wire.ask(request("unsubscribe", number, params=params))
        assert reply == {"jsonrpc": "2.0", "id": number, "result": {"topics": []}}


def test_notifications_get_no_reply_alone_or_in_a_batch(daemon):
    wire = daemon.wire()
    wire.send(request("daemon.status"))
    wire.send(request("absent"))
    wire.send([request("daemon.status"), request("absent", params=[7])])
    assert wire.ask(request("daemon.status", "last"))["id"] == "last"


def test_single_faults(daemon):
    wire = daemon.wire()
    for frame, expected in [
        (request("absent", "1"), (-32601, "1")),
        (b'{"jsonrpc": "2.0", "method": "open, "params": "x", "y]', (-32700, None)),
        ({"jsonrpc": "2.0", "method": 1, "params": "x"}, (-32600, None)),
        (b'[{"jsonrpc": "2.0", "method": "a", "id": "1"}, {"jsonrpc": "2.0", "m"]', (-32700, None)),
        ([], (-32600, None)),
        (request("daemon.status", 5, params=[1, 2]), (-32602, 5)),
        (request("daemon.status") | {"id": None}, (None, None)),
    ]:
        assert code_and_id(wire.ask(frame)) == expected


@pytest.mark.parametrize("batch", [[1], [1, 2, 3]])
def test_each_bad_member_gets_its_own_error(daemon, batch):
    assert list(map(code_and_id, daemon.wire().ask(batch))) == [(-32600, None)] * len(batch)


def test_a_mixed_batch_is_answered_in_order(daemon):
    replies = daemon.wire().ask(
        [
            request("daemon.status", "1"),
            request("daemon.status"),
            {"not": "a request"},
            request("absent", "5"),
            request("daemon.status", "9"),
        ]
    )
    expected = [(None, "1"), (-32600, None), (-32601, "5"), (None, "9")]
    assert list(map(code_and_id, replies)) == expected


def test_invalid_params_name_the_field(daemon):
    wire = daemon.wire()
    for params, field in [
        ({}, "topics"),
        ({"topics": [1]}, "topics.0"),
        ({"topics": ["a"], "x": 1}, "x"),
    ]:
        error = wire.ask(request("subscribe", 1, params=params))["error"]
        assert (error["code"], error["data"]) == (
            -32602,
            {"kind": "invalid_params", "field": field},
        )
        assert error["message"].startswith(field)


def test_discovery_lists_required_params_before_optional_ones(cairn):
    for method in cairn.rpc.discover()["methods"]:
        required = [param["required"] for param in method["params"]]
        assert required == sorted(required, reverse=True), method["name"]
