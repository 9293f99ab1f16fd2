"""With no key, the bundled agents answer from the restaurant's handbook."""

import pytest

QUESTIONS = [
    ("Is there parking at the restaurant?", "Parking, car park", "Motorbikes park free"),
    ("Where can I park the car?", "Parking, car park", "30,000 VND"),
    ("Is there a dress code?", "Dress code, what to wear", "swimwear"),
    ("Can I wear shorts to the restaurant?", "Dress code, what to wear", "swimwear"),
    ("Do I need to pay a deposit?", "Deposits", "500,000 VND"),
    ("Is there a deposit for a table of 10?", "Deposits", "500,000 VND"),
    ("Are children welcome?", "Children, kids", "high chairs"),
    ("Can I bring my kids to the restaurant?", "Children, kids", "high chairs"),
    ("Quán có chỗ gửi xe không?", "Gửi xe, đỗ xe, đậu xe", "miễn phí"),
    ("Quán có quy định trang phục không?", "Trang phục", "đồ bơi"),
    ("Có cần đặt cọc không?", "Tiền cọc, đặt cọc", "500.000 đồng"),
    ("Quán có ghế cho trẻ em không?", "Trẻ em", "bốn ghế"),
]


@pytest.fixture(scope="module", params=[("up",), ("serve", "restaurant")], ids=["concierge", "restaurant"])
def bundled(launch_for_module, request):
    return launch_for_module(*request.param, env={"LLM_MODEL": "offline"}).wait_ready()


@pytest.mark.parametrize("number", range(len(QUESTIONS)), ids=[question for question, _, _ in QUESTIONS])
def test_a_guest_is_answered_with_a_source(bundled, number):
    question, heading, fact = QUESTIONS[number]
    reply = bundled.user(f"guest-{number}").say(question)
    assert fact in reply["response"]
    assert (reply["sources"][0]["file"], reply["sources"][0]["heading"]) == ("guest-handbook.md", heading)
    assert not reply["approvals"]


@pytest.mark.parametrize(
    "message",
    ["Book a table for 2 adults and 2 children tomorrow at 19:30", "Đặt bàn 2 người lớn và 2 trẻ em tối mai lúc 19h"],
)
def test_children_in_a_booking_are_guests_and_not_a_topic(bundled, message):
    reply = bundled.user(f"parent-{len(message)}").say(message)
    assert [approval["action"]["arguments"]["party_size"] for approval in reply["approvals"]] == [4]
    assert "sources" not in reply
