"""`info` and `devices`."""

from argparse import Namespace
from importlib.metadata import version
from typing import Any

from samevoice.cli.options import common
from samevoice.cli.output import print_json, printable
from samevoice.daemon.places import default_endpoint, without_password
from samevoice.daemon.settings import Settings
from samevoice.daemon.sources.capture import input_devices
from samevoice.models import open_model
from samevoice.scoring.model import Model
from samevoice.settings_file import read_settings


def describe(model: Model) -> dict[str, Any]:
    manifest = model.manifest
    systems = {
        name: {
            "gaussians": len(system.factors.ubm.weights),
            "features": system.factors.ubm.means.shape[1],
            "eigenvoices": len(system.factors.eigenvoices),
            "eigenchannels": len(system.factors.eigenchannels),
        }
        for name, system in model.systems.items()
    }
    data = {key: manifest.training[key] for key in ("speakers", "hours")}
    return {
        "model": manifest.name,
        "fingerprint": manifest.fingerprint,
        **data,
        "systems": systems,
        "network": model.network is not None,
        "credits": manifest.credits,
    }


def info(args: Namespace) -> None:
    settings = read_settings(Settings, args.config, **common(args))
    facts: dict[str, Any] = {"version": version("samevoice")} | describe(open_model(settings.model))
    facts["store"] = without_password(settings.store)
    facts |= {name: getattr(settings, name) or default_endpoint(name) for name in ("control", "events")}
    if args.json:
        print_json(facts)
        return
    for name, sizes in facts.pop("systems").items():
        facts[name] = ", ".join(f"{count} {part}" for part, count in sizes.items())
    for key, value in facts.items():
        print(f"{key:<12} {printable(value)}")


def devices(args: Namespace) -> None:
    found = input_devices()
    if args.json:
        print_json(found)
        return
    for device in found:
        print(f"{printable(device.name)}  ({device.rate} Hz{', the default' if device.default else ''})")
    if not found:
        print("No microphone was found.")
