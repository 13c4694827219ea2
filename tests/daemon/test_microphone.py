import json
import subprocess
import sys

import numpy as np
import pytest
from support import clips
from support.daemons import COMMAND, run, running_daemon, until
from support.pulse import VirtualMicrophone


@pytest.fixture
def microphone(home):
    microphone = VirtualMicrophone(home)
    microphone.plug_in()
    yield microphone
    microphone.unplug()


def sentence(name):
    return np.pad(clips.audio(name).samples[:64000], (0, 20000))


@pytest.mark.rig
def test_each_utterance_gets_its_own_result_and_an_unplug_and_a_reload_are_survived(microphone):
    with running_daemon(enrolled=True, env=microphone.env, microphone={"device": "pulse"}) as daemon:
        events = daemon.events("microphone")
        daemon.client.claim("microphone", "linda")
        for name, decision in (("linda-call", "accept"), ("john-call", "reject")):
            microphone.say(sentence(name))
            assert until(events, "utterance")[-1]["decision"] == decision
        microphone.unplug()
        assert until(events, "end")[-1]["cause"] == "device_lost"
        microphone.plug_in()
        until(events, "start")
        daemon.reload(workers=daemon.settings["workers"] + 1)
        assert until(events, "end")[-1]["cause"] == "reloaded"
        until(events, "start")
        microphone.say(sentence("linda-call"))
        result = until(events, "utterance")[-1]
        assert (result["speaker"], result["decision"], result["band"]) == ("linda", "accept", "wide")


@pytest.mark.rig
def test_the_command_line_enrols_and_verifies_at_a_microphone(microphone):
    def spoken_to(arguments, samples):
        command = [*COMMAND, *arguments, "--mic", "--json"]
        with subprocess.Popen(command, env=microphone.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            assert any(b"Listening" in line for line in process.stderr)
            microphone.say(samples)
            return json.loads(process.communicate(timeout=60)[0])

    assert b"pulse" in run("devices", env=microphone.env).stdout
    assert (
        spoken_to(["enroll", "me", "--seconds", "6"], clips.audio("linda-enrol").samples[:160000])["speech_seconds"] > 5
    )
    assert spoken_to(["verify", "me"], clips.audio("linda-call").samples[:96000])["decision"] == "accept"
    assert b"samevoice devices" in run("verify", "me", "--device", "no such thing", env=microphone.env).stderr


def test_a_missing_portaudio_matters_only_to_the_microphone():
    program = """
import ctypes.util, sys
find = ctypes.util.find_library
ctypes.util.find_library = lambda name: None if "portaudio" in name else find(name)
sys.modules["_sounddevice_data"] = None
from samevoice.cli.main import main
print(main(["info"]), main(["devices"]))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.endswith("0 2\n") and "libportaudio2" in done.stderr
