"""Each starter of each built-in agent gets its answer from the offline planner."""

import pytest

ANSWERS = {
    "Plan 2 days in Da Nang next": ["| 2 | Sơn Trà", "Book a table for 2 at Quán Ngon 123 on Saturday", "XSEA"],
    "Lên lịch trình 3 ngày ở Đà Lạt": ["| 3 | Hồ Tuyền Lâm", "| Mã cổ phiếu |", "XSEA"],
    "I'm vegetarian and I love": ["vegetarian", "beach", "| Nha Trang |"],
    "Show me the menu": ["**Starters**", "| Trà sen | 25,000 |"],
    "Plan a 3-day trip": ["Hoi An", "| 3 |"],
    "Lên lịch trình 2 ngày": ["Đà Nẵng", "| 2 | Sơn Trà"],
    "Where should I go": ["| Destination | Highlights |"],
    "Mình nên đi đâu": ["| Điểm đến | Nổi bật |"],
    "Book a table for 4": ["Book a table for 4 at", ", 19:00`"],
    "Đặt bàn cho 2": ["Đặt bàn 2 người tại", ", 19:00`"],
    "Book a table for 10": ["Book a table for 10 at", "manager decides"],
    "Book a table for 2": ["Book a table for 2 at", ", 12:00`"],
}


@pytest.mark.parametrize(
    ("command", "agent"),
    [("up", agent) for agent in ["trip-concierge", "travel-buddy", "restaurant", "managed-restaurant"]]
    + [("serve", "travel-buddy"), ("serve", "restaurant")],
)
def test_every_starter_is_answered(launch, command, agent):
    server = launch(command, agent, env={"LLM_MODEL": "offline"}).wait_ready()
    starters = [example for skill in server.user().get("/api/info")["skills"] for example in skill["examples"]]
    assert starters

    for number, starter in enumerate(starters):
        [expected] = [parts for opening, parts in ANSWERS.items() if starter.startswith(opening)]
        response = server.user(f"guest-{number}").say(starter)["response"]
        assert [part for part in expected if part not in response] == [], response
        assert "language model" not in response and "mô hình" not in response
