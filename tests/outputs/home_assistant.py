"""Runs Home Assistant's MQTT integration against the node that `discovery.rs` has started.

Arguments: the node's folder, the broker's port, the node's process id. Only Home Assistant's web
server is a stand-in, so the broker is all that it talks to.
"""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Callable
from logging.handlers import BufferingHandler
from pathlib import Path
from types import MappingProxyType
from typing import Any
from unittest.mock import MagicMock

from homeassistant import bootstrap, config_entries, const, core, loader
from homeassistant.components import image
from homeassistant.helpers import device_registry, entity_registry

GATE = "Porte d'entrée/#1"


async def start(folder: Path, port: int) -> Any:
    folder.mkdir()
    (folder / "configuration.yaml").touch()
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    hass.http = MagicMock()
    for component in ("http", "file_upload"):
        hass.config.components.add(component)
    await hass.async_start()
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        data={"broker": "127.0.0.1", "port": port, "protocol": "5"},
        options={},
        source="user",
        version=2,
        minor_version=1,
        unique_id=None,
        discovery_keys=MappingProxyType({}),
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)
    return hass


def entities(hass: Any) -> dict[tuple[str, str], Any]:
    """Each entity's state, by its device's name and its own."""
    devices = device_registry.async_get(hass)
    return {
        (devices.async_get(entry.device_id).name, entry.original_name): hass.states.get(entry.entity_id)
        for entry in entity_registry.async_get(hass).entities.values()
    }


async def until(hass: Any, what: str, is_so: Callable[[], bool]) -> None:
    for _ in range(600):
        if is_so():
            return print("ok:", what)
        await asyncio.sleep(0.1)
    raise AssertionError(f"never happened: {what}\n{entities(hass)}")


async def follow(hass: Any, site: Path, node: int) -> None:
    async def expect(name: str, state: str, device: str = GATE) -> None:
        def is_so() -> bool:
            return getattr(entities(hass).get((device, name)), "state", None) == state

        await until(hass, f"{device}: {name} is {state}", is_so)

    def light(level: int) -> None:
        (site / "next").write_bytes(bytes([level]) * 64 * 64)
        (site / "next").replace(site / "lamp")

    await expect("Problem", "off", "barn")
    for name, state in {"lamp": "off", "Motion": "off", "Moved": "off", "Armed": "on", "Connection": "on"}.items():
        await expect(name, state)
    await until(hass, "every entity is made", lambda: len(entities(hass)) == 20 and all(entities(hass).values()))
    await expect("Problem", "off", "barn")
    heat = entities(hass)["oven", "heat value"]
    assert 50 < float(heat.state) < 60 and heat.attributes["unit_of_measurement"] == "°C", heat

    light(255)
    for name, state in {"lamp": "on", "Zone door": "on", "lamp value": "100.0"}.items():
        await expect(name, state)
    await until(hass, "a snapshot has come", lambda: entities(hass)[GATE, "Last snapshot"].state != "unknown")
    picture = await image.async_get_image(hass, entities(hass)[GATE, "Last snapshot"].entity_id)
    assert picture.content.startswith(b"\xff\xd8") and picture.content_type == "image/jpeg"

    switch = {"entity_id": entities(hass)[GATE, "Armed"].entity_id}
    for armed in ("off", "on"):
        await hass.services.async_call("switch", f"turn_{armed}", switch)
        await expect("Armed", armed)
        await expect("lamp", armed)

    (site / "lamp").unlink()
    for name, state in {"Motion": "unavailable", "lamp value": "unavailable", "Connection": "off"}.items():
        await expect(name, state)
    await expect("Problem", "on", "barn")
    light(0)
    await expect("lamp", "off")

    config = (site / "node.toml").read_text()
    (site / "node.toml").write_text(config.replace("'oven'", "'kiln'"))
    os.kill(node, signal.SIGHUP)
    await expect("heat", "off", "kiln")
    await until(hass, "the oven is gone", lambda: all(device != "oven" for device, _ in entities(hass)))

    os.kill(node, signal.SIGKILL)
    await until(hass, "all is unavailable", lambda: {it.state for it in entities(hass).values()} == {"unavailable"})


async def main(site: Path, port: int, node: int) -> None:
    logging.basicConfig(level=logging.WARNING)
    warnings = BufferingHandler(capacity=sys.maxsize)
    logging.getLogger("homeassistant.components").addHandler(warnings)
    logging.getLogger("homeassistant.helpers").addHandler(warnings)
    hass = await start(site / "home-assistant", port)
    try:
        await follow(hass, site, node)
        assert not warnings.buffer, "Home Assistant logged a warning"
        print("Home Assistant", const.__version__, "logged no warning")
    finally:
        await hass.async_stop(force=True)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
