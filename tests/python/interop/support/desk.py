"""The agent under test, with a model that makes the calls a test names and then repeats their results."""

from harness import call


def repeat_results(request):
    return "\n".join(request.results) or f"You said: {request.user_text}"


def remote(url, *settings):
    """The agent file's section for one remote agent."""
    return "\n".join(["[agents.helper]", f'url = "{url}"', *settings, ""])


class Desk:
    def __init__(self, launch, model, toml="", ready=True, **env):
        self.model = model
        model.script = repeat_results
        self.process = launch.agent(toml, env=model.env | env)
        self.url = self.process.url
        self.user = self.process.user()
        if ready:
            self.process.wait_ready()

    def plan(self, request="Do the job.", changes_something=False):
        """Has the model delegate at its next step."""
        self.model.queue(call("helper", request=request, changes_something=changes_something))

    def delegate(self, request="Do the job.", changes_something=False):
        """Runs a turn with one delegation, and gives the result that the model read."""
        return self.use("helper", request=request, changes_something=changes_something)

    def use(self, tool, /, **arguments):
        self.model.queue(call(tool, **arguments))
        self.reply = self.user.say("Go on.")
        [result] = self.model.requests[-1].results
        return result

    def offered_tools(self):
        self.user.say("What can you do?")
        return self.model.requests[-1].tools

    def approve(self):
        """Approves what the last turn proposed, and gives the receipt."""
        [approval] = self.reply["approvals"]
        [receipt] = self.user.decide(approval)["receipts"]
        return receipt
