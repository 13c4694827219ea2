import asyncio
import time

from support.daemons import refused

from samevoice.daemon import engine as engine_module
from samevoice.daemon.events import Publisher
from samevoice.daemon.matching import judge_streams
from samevoice.daemon.settings import Limits, Settings
from samevoice.daemon.stream import Format
from samevoice.daemon.switchboard import Switchboard


def test_a_burst_beyond_the_processor_costs_the_newest_calls_and_no_audio_of_the_rest(model, home, monkeypatch):
    def slow_judge(looks):
        time.sleep(0.02 * len(looks))  # which leaves room for 12 calls
        return judge_streams(looks)

    async def run():
        settings = Settings(store=str(home / "voices.db"), score_interval=0.25, limits=Limits(backlog_seconds=3))
        board, form = Switchboard(settings, Publisher(lambda topic, body: None)), Format(8000, "ulaw", call=True)
        await board.employ(model)
        calls = [board.open(str(n), "test", form) for n in range(40)]
        start, sent, shut = time.monotonic(), 0, False
        while not calls[-1].cause:
            assert time.monotonic() < start + 60
            await asyncio.sleep(0.1)
            count = round(8000 * (time.monotonic() - start)) - sent
            sent += count
            for call in calls:
                call.feed(b"\xff" * count)
            if board.overloaded:
                with refused("overloaded"):
                    board.open("late", "test", form)
                shut = True
        await board.stop()
        await board.close()
        return [call.final.result() for call in calls], sent / 8000, shut

    monkeypatch.setattr(engine_module, "judge_streams", slow_judge)
    results, seconds, shut = asyncio.run(run())
    kept = [result for result in results if result["cause"] == "shutdown"]
    assert shut and kept and kept == results[: len(kept)]
    assert all((result["audio_seconds"], result["dropped_seconds"]) == (seconds, 0) for result in kept)
    assert all(result["reason"] == "overloaded" and result["dropped_seconds"] for result in results[len(kept) :])
