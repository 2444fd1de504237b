import asyncio
import resource

import psutil
import pytest

from wakeline.sandbox.slack import GENERAL, STRANGER

POST = "chat.postMessage"


def calls(rig, method):
    return [call for call in rig.slack.calls if call.method == method]


async def test_what_is_written_during_downtime_is_answered(rig, exam):
    rig.slack.retry_delays = ()
    rig.mention("from before the first start")
    await asyncio.sleep(1)  # Slack's clock, which settles what is old, counts whole seconds.
    await rig.start()
    thread = exam.ask()
    await exam.passed()
    await rig.stop()
    exam.ask("in an old thread", thread)
    exam.ask("at the top")
    rig.mention("Q99", user=STRANGER)
    await rig.start()
    await exam.passed()
    assert len(rig.model.requests) == 3


async def test_it_starts_while_slack_is_away_and_rides_out_a_503(rig, exam):
    rig.slack.retry_delays = ()
    rig.slack.faults.down = True
    await rig.start()
    await exam.status_when(lambda status: "Slack cannot be reached" in status["text"])
    rig.slack.faults.down = False
    await exam.until(lambda: rig.slack.connected)
    exam.ask("slow")
    await exam.until(lambda: rig.model.requests)

    rig.slack.faults.down = True
    rig.slack.reset_sockets()
    rig.slack.calls.clear()
    exam.gate.set()
    exam.ask("while it is away")
    await exam.until(lambda: calls(rig, "apps.connections.open"))
    await exam.status_when(lambda status: status["posts"] and status["outages"])
    rig.slack.faults.down = False
    await exam.passed()


async def test_a_lost_response_and_a_429(rig, in_process, exam):
    await rig.start()
    rig.slack.faults.lose_response(POST)
    exam.ask()
    await exam.passed()
    assert len(calls(rig, POST)) == 1

    rig.slack.faults.rate_limit(POST, retry_after=2)
    exam.ask()
    await exam.until(lambda: calls(rig, POST)[1:])
    exam.ask()
    await exam.passed()
    _, limited, *later = calls(rig, POST)
    assert limited.outcome == "ratelimited" and all(call.at >= limited.at + 2 for call in later)


async def test_a_deaf_socket_is_found_out_and_a_quiet_one_is_left_alone(rig, in_process, exam):
    rig.settings["slack"]["catch_up_every"] = "300ms"
    await rig.start()
    exam.ask()
    await exam.passed()
    passes = len(calls(rig, "users.conversations"))
    await exam.until(lambda: len(calls(rig, "users.conversations")) > passes + 14)
    assert rig.slack.connections == 1 and len(rig.slack.posts()) == 1

    rig.slack.faults.deaf = True
    exam.ask()
    await exam.passed()
    await exam.until(lambda: rig.slack.connections == 2 and not rig.slack.faults.deaf)


async def test_slack_asking_for_a_new_connection_loses_nothing(rig, in_process, exam):
    await rig.start()
    await exam.until(lambda: rig.slack.connected)
    rig.slack.disconnect()
    exam.ask()
    await exam.passed()
    await exam.until(lambda: rig.slack.connections > 1 and len(rig.slack.sockets.open) == 1)


async def test_thirty_messages_in_a_second_within_slacks_limits(rig, exam):
    rig.slack.rate_limits = True
    rig.settings["posting"]["speed"] = 1
    rig.settings["sessions"] = {"max": 4}
    await rig.start()
    threads = [exam.ask() for _ in range(10)]
    for thread in threads * 2:
        await asyncio.sleep(0.04)
        exam.ask("", thread)
    most = 0
    while exam.answers().keys() < exam.expected.keys():
        most = max(most, len(psutil.Process(rig.bot.pid).children()))
        await asyncio.sleep(0.1)
        assert len(rig.slack.calls) < 1000
    await exam.passed()
    assert most <= 4
    assert "ratelimited" not in {call.outcome for call in calls(rig, POST)}
    for thread in threads:
        numbers = [int(word[1:]) for word in " ".join(rig.replies(thread)).split()]
        assert numbers == sorted(numbers)


async def test_a_60000_character_answer_arrives_whole(rig, in_process, exam):
    answer = "A1\n\n" + "\n".join(f"- line {number}: {'é' * 50}" for number in range(1000))
    rig.model.script = lambda request: answer
    await rig.start()
    exam.ask()
    await exam.passed()
    assert len(answer) > 60_000
    assert [file.content.decode() for file in rig.slack.files.values()] == [answer]


async def test_bad_events_are_acknowledged_and_block_nothing(rig, exam):
    await rig.start()
    await exam.until(lambda: rig.slack.connected)
    good = {"type": "message", "channel": GENERAL, "user": "U0YOU00001", "ts": rig.slack.next_ts()}
    bad = [
        good | {"ts": "yesterday"},
        good | {"text": ["a", "list"]},
        good | {"text": "<@U0WAKELINE> " + "x" * 1_000_000},
        good | {"subtype": "message_changed", "message": {"text": "no ts"}},
        {"event": "a string"},
        {"type": "a_new_kind"},
    ]
    envelopes = [rig.slack.push(each) for each in bad]
    exam.ask()
    await exam.passed()
    assert all(envelope.acked for envelope in envelopes)
    assert rig.log.count("refused an event") == 4 and "Traceback" not in rig.log


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux, for prlimit")
async def test_on_a_full_disk_nothing_is_acknowledged_and_nothing_is_lost(rig, exam):
    rig.slack.ack_timeout, rig.slack.retry_delays = 2, (0,)
    rig.settings["slack"]["catch_up_every"] = "1s"
    await rig.start()
    exam.ask("slow")
    await exam.until(lambda: rig.model.requests)
    bot, unlimited = psutil.Process(rig.bot.pid), resource.RLIM_INFINITY
    bot.rlimit(resource.RLIMIT_FSIZE, (1, unlimited))
    exam.gate.set()
    exam.ask()
    copies = lambda: [e for e in rig.slack.envelopes if e.payload["event"]["ts"] == exam.last["ts"]]  # noqa: E731
    await exam.until(lambda: any(envelope.retry_attempt for envelope in copies()))
    assert not any(envelope.acked for envelope in copies()) and not exam.answers()
    bot.rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))
    await exam.passed()
    assert len(exam.asked("Q1")) == 1
