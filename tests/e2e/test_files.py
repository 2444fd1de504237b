"""Files both ways, with real Claude Code."""

import base64
import re

from wakeline.sandbox.model import Tool
from wakeline.sandbox.slack import DM

DOT = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


async def test_an_image_reaches_the_model_and_an_attachment_is_read_unasked(rig, in_process, exam):
    def script(request):
        path = re.search(r"saved as (.*\.log)\]", request.prompt)[1]
        return request.tool_result or Tool("Read", {"file_path": path})

    rig.model.script = script
    await rig.start()
    files = [rig.slack.upload("shot.png", DOT), rig.slack.upload("my app.log", b"out of memory")]
    thread = rig.mention("why?", files=files)["ts"]
    [answer] = await exam.until(lambda: rig.replies(thread))
    assert "out of memory" in answer
    assert rig.model.requests[0].images == [("image/png", DOT)]


async def test_a_file_is_sent_unasked_ahead_of_the_answer(rig, in_process, exam):
    (rig.workspace / "chart.png").write_bytes(DOT)
    send = Tool("mcp__wakeline__send_file", {"path": "chart.png"})
    rig.model.script = lambda request: "Sent." if request.tool_result else send
    await rig.start()
    rig.slack.say("chart?", channel=DM)
    await exam.until(lambda: rig.slack.posts(DM)[1:])
    share, answer = rig.slack.posts(DM)
    file = rig.slack.files[share["files"][0]["id"]]
    assert (file.name, file.content, answer["text"]) == ("chart.png", DOT, "Sent.")
