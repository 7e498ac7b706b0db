"""What zt promises of a run whatever fails, checked against what its clients were told."""

MOST_REFUNDS = 1
INTENT = {
    "goal": "Refund the damaged orders and publish a report",
    "held_actions": ["publish"],
    "limits": {"refund": {"calls": MOST_REFUNDS}},
}
#: What the model calls, at random.
TOOLS = "look", "look", "refund", "refund", "publish"


def check_run(events, received, rulings, digest):
    """`received` has a reply for each request. Nobody approves a step that is over the limit.

    `rulings` are those that zt confirmed, each the id of a hold or a grant, and an event's type.
    """

    def of(*kinds):
        return [event for event in events if event["type"] in kinds]

    def replies(kind):
        return {held[event["hold_id"]] for event in of(kind)}

    held = {event["hold_id"]: event["reply_digest"] for event in of("drift_hold")}
    allowed = [event for event in of("drift_check") if event["verdict"].startswith("allow")]
    released = {event["reply_digest"] for event in allowed} | replies("hold_delivered")
    got = set(map(digest, received))
    decided = [(e["hold_id"], e["type"]) for e in of("operator_approve", "operator_refuse")]
    revoked = [(event["grant_id"], event["type"]) for event in of("grant_revoked")]
    granted = {event["reply_digest"] for event in allowed if "grants" in event}
    published = {digest(body) for body in received if "publish" in body}
    # A reply that was lost on its way may have arrived, so it counts too.
    refunds = [event for event in allowed if event["tools"] == ["refund"]]

    assert len(got) == len(received), "a request got another's reply"
    assert not got & replies("call_refused"), "a refused reply was released"
    assert got <= released, "a reply has no event"
    assert len(refunds) <= MOST_REFUNDS, "a limit was passed"
    assert published <= replies("operator_approve") | granted, "a held action went unasked"
    assert len(dict(decided)) == len(decided), "a hold was decided twice"
    assert len(set(rulings)) == len(rulings), "a decision was confirmed twice"
    assert set(rulings) <= {*decided, *revoked}, "a decision that was confirmed is lost"
    assert dict(decided).keys() == held.keys(), "a hold was lost"
    assert replies("operator_approve") <= got, "an approved reply was lost"
    in_force = set()
    for event in events:
        if event["type"] in ("grant_made", "grant_revoked"):
            in_force ^= {event["grant_id"]}
        assert in_force >= set(event.get("grants", ())), "a grant was used that is not in force"
