"""A Google ADK agent, served by `to_a2a`. The test, at the URL in the first argument, runs its tools.

Its model calls `book` for each city in "Book Huế and Vinh.", and `weather` for any other request's last word.
Then it repeats the results. It thinks aloud at every step.
"""

from urllib.parse import urlsplit

from common import ask_test_once, serve
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.tools import FunctionTool
from google.genai.types import Content, Part


async def weather(city: str) -> dict:
    """Tells the weather in a city."""
    return await ask_test_once("call", {"tool": "weather", "arguments": {"city": city}})


async def book(city: str) -> dict:
    """Books a room in a city."""
    return await ask_test_once("call", {"tool": "book", "arguments": {"city": city}})


def answer(heard):
    if results := [part.function_response.response for part in heard if part.function_response]:
        return [Part(text=" ".join(str(value) for result in results for value in result.values()))]
    request = heard[0].text.partition(".")[0]
    if request.startswith("Book "):
        cities = request.removeprefix("Book ").split(" and ")
        return [Part.from_function_call(name="book", args={"city": city}) for city in cities]
    return [Part.from_function_call(name="weather", args={"city": request.split()[-1]})]


class Scripted(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        parts = [Part(text="Let me think.", thought=True), *answer(llm_request.contents[-1].parts)]
        yield LlmResponse(content=Content(role="model", parts=parts))


agent = LlmAgent(
    name="helper",
    description="Tells the weather and books rooms.",
    model=Scripted(model="scripted"),
    tools=[weather, FunctionTool(book, require_confirmation=True)],
)
serve(lambda url: to_a2a(agent, host=urlsplit(url).hostname, port=urlsplit(url).port))
