"""Events, and subscribers that fall behind."""

from support.daemon import request
from support.probing import kind, put


def test_events_follow_commits_only_and_end_with_unsubscribe(probed):
    listener, writer = probed.wire(), probed.wire()
    assert kind(listener.ask(request("subscribe", topics=["nonsense"]))) == "invalid_params"
    listener.ask(request("subscribe", topics=["probe"]))
    assert kind(writer.ask(request("probe.write", statements=[put("a"), put("a")]))) == "conflict"
    writer.ask(request("probe.write", statements=[put("b")]))
    assert listener.receive()["params"]["data"] == [put("b")]
    listener.ask(request("unsubscribe"))
    writer.ask(request("probe.write", statements=[put("c")]))
    assert listener.ask(request("daemon.status", "next"))["id"] == "next"


def test_a_subscriber_that_falls_behind_is_told_and_never_waited_for(probed):
    slow = probed.wire()
    slow.ask(request("subscribe", topics=["probe"]))
    assert probed.wire().ask(request("probe.publish", size=100_000, times=2000))["result"]
    heard = 0
    while (event := slow.receive()["params"])["topic"] == "probe":
        heard += 1
    assert event == {"topic": "overflow", "data": {"topics": ["probe"]}}
    assert 0 < heard < 200
