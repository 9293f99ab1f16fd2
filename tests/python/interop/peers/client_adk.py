"""Google ADK's `RemoteA2aAgent` with its default settings, driven from standard input.

It is the root agent, or with `nested` the sub-agent of one that hands every message over.
The program prints what an ADK user would be shown: whole messages, without thoughts.
"""

from functools import cache

from common import obey
from google.adk.agents import LlmAgent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai.types import Content, Part


class HandsOver(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        transfer = Part.from_function_call(name="transfer_to_agent", args={"agent_name": "desk"})
        yield LlmResponse(content=Content(role="model", parts=[transfer]))


@cache
def runner_for(url, nested):
    agent = RemoteA2aAgent("desk", f"{url}/.well-known/agent-card.json")
    if nested:
        agent = LlmAgent(name="front", model=HandsOver(model="scripted"), sub_agents=[agent])
    return Runner(app_name="caller", agent=agent, session_service=InMemorySessionService(), auto_create_session=True)


async def perform(command):
    params = command["params"]
    message = Content(role="user", parts=[Part(text=params["text"])])
    runner = runner_for(command["url"], params["nested"])
    async for event in runner.run_async(user_id="alice", session_id=params["session"], new_message=message):
        if event.error_message:
            yield {"error": event.error_message}
        elif event.author == "desk" and event.content and not event.partial:
            for part in event.content.parts:
                if part.function_call:
                    yield part.function_call.args
                elif not part.thought:
                    yield {"text": part.text}


obey(perform, lambda error: None)
