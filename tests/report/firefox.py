"""A minimal client of Firefox's Marionette protocol. Playwright cannot drive a stock Firefox ESR."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager


def wait_until(condition, timeout=60):
    """Polls `condition` until it is true, and fails after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"timed out after {timeout} s"
        time.sleep(0.05)


def read_message(stream):
    """Reads and decodes one message of the form `<byte count>:<JSON>` from `stream`."""
    byte_count = b""
    while (byte := stream.read(1)) != b":":
        assert byte, "Firefox closed the connection"
        byte_count += byte
    return json.loads(stream.read(int(byte_count)))


@contextmanager
def launch_firefox(executable, profile_directory, download_directory):
    """Yields `send_command(name, **parameters)` for a headless Firefox that resolves no host name."""
    preferences = {
        "marionette.port": 0,
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(download_directory),
        "browser.download.alwaysOpenPanel": False,
    }
    profile_directory.mkdir()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences.items())
    (profile_directory / "user.js").write_text("\n".join(lines))
    port_file = profile_directory / "MarionetteActivePort"
    arguments = [executable, "--headless", "--marionette", "--no-remote", "--profile", profile_directory]
    with subprocess.Popen(arguments) as process:
        try:
            wait_until(lambda: port_file.exists() and port_file.read_text())
            with socket.create_connection(("127.0.0.1", int(port_file.read_text())), 60) as connection:
                stream = connection.makefile("rb")

                def send_command(name, **parameters):
                    body = json.dumps([0, 0, f"WebDriver:{name}", parameters]).encode()
                    connection.sendall(b"%d:%s" % (len(body), body))
                    _, _, error, result = read_message(stream)
                    assert error is None, error
                    return result

                read_message(stream)  # the handshake
                send_command("NewSession")
                yield send_command
        finally:
            process.terminate()
