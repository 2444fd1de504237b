"""Metrics, health and the journal, as monitoring sees them."""

import json
import logging
import re
import shutil
import subprocess
from pathlib import Path

import aiohttp
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from wakeline.agents.session import Record, Result, Trouble
from wakeline.comms.posting import CallFailed
from wakeline.queue import ledger, spend
from wakeline.queue.outages import Failure
from wakeline.sandbox.loopback import free_address

DOCS = Path(__file__).parents[2] / "docs"
TOKEN = "a-token-for-tests"


@pytest.fixture
def settings():
    return {"spend": {"daily_cap": 10}}


@pytest.fixture
async def get(desk):
    address = free_address()
    async with desk.bot.api.on_tcp(address, TOKEN), aiohttp.ClientSession() as http:

        async def get(route, token=TOKEN):
            headers = {"Authorization": f"Bearer {token}"}
            async with http.get(f"http://{address}/{route}", headers=headers) as reply:
                return reply.status, await reply.text()

        yield get


def promtool(*arguments, given=""):
    if not shutil.which("promtool"):
        pytest.skip("install promtool, which is in Debian's prometheus package")
    ran = subprocess.run(["promtool", *arguments], input=given, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


async def exchange(desk, question):
    desk.mention(question)
    await desk.push()
    desk.clock.ahead += 2
    order = await desk.begin()
    await desk.run(desk.bot.settler.confirm, 1, order.delivery)
    await desk.settle(order, Record("taken", Result(frozenset(), "answered", "the secret plan")))
    desk.clock.ahead += 20
    await desk.post()


async def test_the_metrics_say_what_happened_and_promtool_accepts_them(desk, get):
    await exchange(desk, "first")
    for kind in ("update", "update", "resumed"):
        await desk.run(ledger.news, kind, "shop", "news")
    await desk.run(desk.bot.feed.review)
    await desk.run(desk.bot.outages.fail, Failure(cause="beat", title="late"))
    desk.mention("second")
    await desk.push()
    desk.clock.ahead += 7
    await desk.run(spend.add, 1, 1.5)  # Last, so that no midnight comes between.
    _, page = await get("metrics")
    families = list(text_string_to_metric_families(page))
    found = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    expected = {
        ("messages", "queued"): 1,
        ("oldest_message_age_seconds",): 7,
        ("delivery_seconds_bucket", "1.0"): 0,
        ("delivery_seconds_bucket", "2.5"): 1,
        ("post_seconds_sum", "answer"): 20,
        ("outages", "beat"): 1,
        ("suppressed_posts_total", "dropped"): 3,
        ("spend_today_dollars", "main"): 1.5,
    }
    assert {key: found[f"wakeline_{key[0]}", *key[1:]] for key in expected} == pytest.approx(
        expected
    )
    names = set(re.findall(r"# TYPE (\w+)", page))
    assert set(re.findall(r"`(wakeline_\w+)`", (DOCS / "operating.md").read_text())) == names
    in_rules = set(re.findall(r"wakeline_\w+", (DOCS / "alerts.yml").read_text()))
    assert in_rules <= {name for name, *_ in found}
    promtool("check", "metrics", given=page)


# Each rule's series, which are well for an hour and then go wrong.
GOING_WRONG = {
    "WakelineDown": {'up{job="wakeline"}': "1x60 0x1500"},
    "WakelineUnhealthy": {'wakeline_unhealthy{problem="deaf"}': "0x57 1x2 1x1500"},
    "WakelineCannotPost": {"wakeline_oldest_post_age_seconds": "30x60 0+60x1500"},
    "WakelineHasParkedWork": {
        'wakeline_messages{state="parked"}': "0x1560",
        'wakeline_posts{state="parked"}': "1x1560",
    },
    "WakelinePostsAreSlow": {
        'wakeline_post_seconds_bucket{kind="answer",le="30.0"}': "0+1x60 60x1500",
        'wakeline_post_seconds_bucket{kind="answer",le="120.0"}': "0+1x1560",
        'wakeline_post_seconds_bucket{kind="answer",le="+Inf"}': "0+1x1560",
    },
    "WakelineNearsItsCap": {
        'wakeline_spend_today_dollars{agent="a"}': "5x1560",
        'wakeline_spend_today_dollars{agent="b"}': "1x60 4x1500",
        "wakeline_spend_cap_dollars": "10x1560",
    },
}


def test_each_alert_rule_is_quiet_until_its_fault(tmp_path):
    rules = DOCS / "alerts.yml"
    promtool("check", "rules", rules)
    names = [rule["alert"] for rule in yaml.safe_load(rules.read_text())["groups"][0]["rules"]]
    series = [{"series": s, "values": v} for name in names for s, v in GOING_WRONG[name].items()]
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    every = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names]
    looks = [
        {"expr": firing, "eval_time": "1h", "exp_samples": []},
        {"expr": firing, "eval_time": "25h", "exp_samples": every},
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": looks}
    (tmp_path / "test.yml").write_text(yaml.dump({"rule_files": [str(rules)], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")


async def health(get):
    status, body = await get("healthz")
    return status, list(json.loads(body)["problems"])


async def test_both_routes_need_the_token_on_tcp_and_none_on_the_socket(desk, get, rig):
    socket = Path(rig.env["WAKELINE_SOCKET"])
    local = aiohttp.ClientSession(connector=aiohttp.UnixConnector(str(socket)))
    async with desk.bot.api.on_socket(socket), local:
        assert socket.stat().st_mode & 0o077 == 0
        for route in ("metrics", "healthz"):
            assert (await get(route, token="wrong"))[0] == 401
            assert (await local.get(f"http://wakeline/{route}")).status == 200


async def test_a_message_that_nothing_holds_is_a_jam_and_one_that_an_outage_holds_is_not(desk, get):
    desk.mention("hello")
    await desk.push()
    assert await health(get) == (200, [])
    desk.clock.ahead += 3600
    assert await health(get) == (503, ["jammed"])
    login = desk.bot.outages.failure("main", Trouble("login", "expired", "log in"))
    await desk.run(desk.bot.outages.fail, login)
    status, body = await get("healthz")
    said = {"ok": True, "problems": {}, "outages": ["login"], "oldest_waiting_seconds": 3600}
    assert (status, json.loads(body)) == (200, said)


async def test_a_socket_that_will_not_open_is_deafness_unless_slack_is_down(desk, get):
    desk.bot.socket._failed(CallFailed("later", "the socket did not open"))
    assert await health(get) == (503, ["deaf"])
    await desk.run(desk.bot.outages.fail, Failure(cause="slack", scope="slack", title="down"))
    assert await health(get) == (200, [])


async def test_a_store_that_cannot_be_written_is_a_jam(desk, get):
    desk.refuse_writes()
    assert await health(get) == (503, ["jammed"])


async def test_the_log_has_a_line_for_each_step_and_nobodys_words(desk, caplog):
    caplog.set_level(logging.INFO, "wakeline")
    async with desk.bot.journal.following(desk.bot.supervisor):
        await exchange(desk, "the private question")
        await desk.run(ledger.record, "d1", "Denied by you: the private reason", 1)
        await desk.run(ledger.news, "update", "shop", "the private news")
    assert caplog.messages == [
        "c1 m1 queued",
        "c1 m1 confirmed",
        "c1 m1 answered (p1)",
        "c1 p1 waited 20 s for pacing, for Slack or for its thread",
        "c1 p1 answer posted",
        "c1 d1 Denied by you",
        "e8 news for the feed (update)",
    ]
